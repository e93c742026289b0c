"""Two processes with gloo on loopback."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from torch.testing import assert_close

from halflit.packing import unpack
from two_ranks import GRADIENTS, SUBSETS


def loopback():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = str(server.getsockname()[1])
    own = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
    return os.environ | own | {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1], "CUDA_VISIBLE_DEVICES": ""}


def torchrun(*arguments):
    environment = loopback()
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={environment['MASTER_PORT']}"]
    command = [sys.executable, "-m", "torch.distributed.run", *launch, *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    torchrun(Path(__file__).with_name("two_ranks.py"), folder)
    return [unpack((folder / rank).read_bytes()) for rank in "01"]


@pytest.mark.parametrize("method", GRADIENTS)
def test_two_ranks_give_the_gradients_and_state_of_one(outcomes, method):
    alone = outcomes[0]["alone"][method]
    first, second = (outcome["together"][method] for outcome in outcomes)
    for part in ("gradients", "statistics", "memory"):
        assert_close(first[part], alone[part], rtol=1e-3, atol=1e-5)
        assert_close(first[part], second[part], rtol=0, atol=0)
    assert first["rows run"] + second["rows run"] == alone["rows run"]
    assert second["rows run"] > 0


@pytest.mark.parametrize("selector", SUBSETS)
def test_two_ranks_choose_the_subset_of_one(outcomes, selector):
    for outcome in outcomes:
        assert set(outcome["together"][selector].tolist()) == set(outcome["alone"][selector].tolist())


def test_ranks_never_drift_apart(outcomes):
    assert_close(*(outcome["together"]["whole run"] for outcome in outcomes), rtol=0, atol=0)
