import socket
import subprocess
import sys

import numpy as np
from support import assert_close

JOB = """
import numpy as np
import sympzoo as sz

system = sz.system("pendulum")
model = sz.create("p_sympnet", 2, layers=4)
result = sz.fit(model, system.sample(51), iterations=5, max_seconds=900)
path = np.asarray(sz.simulate(result.model, system.sample_states(4) / 2, steps=10))
"""
WORKER = f"""
import sys
import jax

jax.config.update("jax_enable_x64", True)
jax.distributed.initialize(sys.argv[1], 2, int(sys.argv[2]), coordinator_bind_address=sys.argv[1])
assert jax.device_count() == 2
{JOB}
np.save(sys.argv[3], path)
"""


def test_two_processes_give_the_result_of_one(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    outputs = [tmp_path / f"{rank}.npy" for rank in range(2)]
    workers = [
        subprocess.Popen([sys.executable, "-c", WORKER, address, str(rank), output])
        for rank, output in enumerate(outputs)
    ]
    try:
        alone = {}
        exec(JOB, alone)
        assert [worker.wait(timeout=300) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    for output in outputs:
        assert_close(np.load(output), alone["path"], atol=1e-10)
