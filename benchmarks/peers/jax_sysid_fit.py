"""jax-sysid on one recording: a linear model, and then networks added to it, from a few seeds.

It prints each test file's RMSE for the seed with the best training fit, and the CPU seconds.
"""

import json
import sys
import time

import jax
import numpy as np
from jax_sysid.models import LinearModel, Model

jax.config.update("jax_enable_x64", True)

SEEDS, WIDTH, MOST_ROWS = 4, 16, 16_000


def read(path):
    return np.split(np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:], 2, axis=1)


def next_state(x, u, params):
    a, b, _, inner, bias, outer, offset, _ = params
    return a @ x + b @ u + outer @ jax.numpy.tanh(inner @ jax.numpy.append(x, u) + bias) + offset


def output(x, u, params):
    return params[2] @ x + params[-1]


def fitted(order, u, y):
    linear = LinearModel(order, 1, 1, feedthrough=False)
    linear.loss(rho_x0=1e-6, rho_th=1e-6)
    linear.optimization(adam_epochs=200, lbfgs_epochs=500, iprint=-1)
    linear.fit(y, u)
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        model = Model(order, 1, 1, state_fcn=next_state, output_fcn=output)
        size = linear.predict(linear.x0, u)[1].std(0)
        inner = rng.normal(size=(WIDTH, order + 1)) / np.append(size, 1) / 2
        outer = 1e-3 * size[:, None] * rng.normal(size=(order, WIDTH))
        network = inner, rng.normal(size=WIDTH) / 2, outer, np.zeros(order), np.zeros(1)
        model.init(params=[*linear.ssdata()[:3], *network], x0=linear.x0)
        model.loss(rho_x0=1e-8, rho_th=1e-8 if len(y) > 2000 else 1e-4)
        model.optimization(adam_epochs=500, lbfgs_epochs=3000, iprint=-1)
        model.fit(y, u)
        yield np.nan_to_num(np.mean((model.predict(model.x0, u)[0] - y) ** 2), nan=np.inf), model


def main(order, warmup, training, *tests):
    u, y = (each[:MOST_ROWS] for each in read(training))
    began = time.process_time()
    scaled = (u - u.mean()) / u.std(), (y - y.mean()) / y.std()
    _, model = min(fitted(int(order), *scaled), key=lambda each: each[0])
    seconds, errors, warmup = time.process_time() - began, [], int(warmup)
    for test_u, test_y in map(read, tests):
        test_u, test_y = (test_u - u.mean()) / u.std(), (test_y - y.mean()) / y.std()
        start = model.learn_x0(test_u[:warmup], test_y[:warmup], verbosity=False)
        misses = (model.predict(start, test_u)[0] - test_y)[warmup:]
        errors.append(float(y.std() * np.sqrt(np.mean(misses**2))))
    print("\n" + json.dumps({"errors": errors, "seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
