"""A pretrained model is a plain Flax NNX module: train it in a loop of your own."""

import jax
import jax.numpy as jnp
import optax
from flax import nnx

import sympzoo as sz

jax.config.update("jax_enable_x64", True)

# The limits describe the old weights and the old system, so they are lifted for training.
model = sz.load("p_sympnet.henon_heiles").with_limits(None)
stronger = sz.system("henon_heiles", coupling=1.05)
data, validation, test = (stronger.sample(200, 0.1, seed=seed) for seed in range(3))
pairs = data.pairs()
optimizer = nnx.Optimizer(model, optax.adam(1e-4, eps=1e-16), wrt=nnx.Param)


@nnx.jit
def train_step(model, optimizer, x, x_next):
    grads = nnx.grad(lambda model: jnp.mean((model(x, 0.1) - x_next) ** 2))(model)
    optimizer.update(model, grads)


before = sz.evaluate(model, test).mse
for _ in range(300):
    train_step(model, optimizer, pairs.x, pairs.x_next)
model = sz.fit_limits(model, data, validation=validation)
after = sz.evaluate(model, test).mse

print(f"test MSE on the changed system: {before:.1e} before, {after:.1e} after")
print("figures left on the card, now that the weights have changed:", model.card.errors)
print("the error of a step inside the new limits:", model.card.limits.error.describe())
