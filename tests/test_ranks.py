"""Two processes with gloo on loopback."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from torch.testing import assert_close

from halflit import ranks
from halflit.support.packing import unpack
from samples import reviews
from test_checkpoints import EAGER, FLAGS, save_blobs, wait_for_checkpoint
from two_ranks import GRADIENTS, SUBSETS

TORCHRUN = [sys.executable, "-m", "torch.distributed.run"]


def loopback():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = str(server.getsockname()[1])
    own = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
    return os.environ | own | {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1], "CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder, environment = tmp_path_factory.mktemp("ranks"), loopback()
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={environment['MASTER_PORT']}"]
    script = Path(__file__).with_name("two_ranks.py")
    subprocess.run([*TORCHRUN, *launch, script, folder], env=environment, check=True, timeout=300)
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


def test_the_command_shares_the_embedding_and_one_rank_writes(halflit, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reviews().to_csv("reviews.csv", index=False)
    flags, environment = ["--encoder", tiny["bert"], "--steps", "30", "--set", "precision=fp32"], loopback()
    manual = (Path(__file__).parents[1] / "docs" / "long-runs.md").read_text(encoding="utf-8")
    manual = manual.replace("first-machine", "127.0.0.1").replace("29500", environment["MASTER_PORT"])
    machines = [
        subprocess.Popen([*TORCHRUN, *line.split(), *flags], env=environment, stdout=subprocess.PIPE, text=True)
        for line in re.findall(r"^torchrun (.*)$", manual, re.MULTILINE)
    ]
    assert ["Labelled 32 rows" in machine.communicate(timeout=300)[0] for machine in machines] == [True, False]
    assert [machine.returncode for machine in machines] == [0, 0]
    command = ["fit", "reviews.csv", *flags, "--out"]
    assert json.loads((tmp_path / "shared-run" / "summary.json").read_text())["hardware"]["ranks"] == 2
    assert "Embedded 0 new" in halflit(*command, tmp_path / "cached").stderr
    monkeypatch.setenv("HALFLIT_CACHE", str(tmp_path / "another cache"))
    halflit(*command, tmp_path / "one")
    one, two = (pd.read_csv(tmp_path / name / "predictions.csv") for name in ("one", "shared-run"))
    pd.testing.assert_frame_equal(one, two, atol=0.02)


def test_a_killed_rank_ends_the_job_clearly_and_it_resumes(tmp_path):
    data = save_blobs(tmp_path / "data.npz")

    def launch(out, *flags):
        environment = loopback()
        return [  # the second is as on another machine, which does not see the first one's folder
            subprocess.Popen(
                [sys.executable, "-c", EAGER, "fit", data, "--out", folder, *FLAGS, *flags],
                env=environment | {"RANK": str(rank)},
                stderr=subprocess.PIPE,
                text=True,
            )
            for rank, folder in enumerate([tmp_path / out, tmp_path / "elsewhere"])
        ]

    first, second = launch("run")
    wait_for_checkpoint(first, tmp_path / "run")
    second.kill()
    assert re.search(
        r"Another process of this job has stopped or cannot be reached \(\w", first.communicate(timeout=60)[1]
    )
    assert (first.returncode, second.wait()) == (2, -9)
    assert all("Traceback" not in rank.communicate(timeout=200)[1] for rank in launch("run", "--resume"))
    assert [rank.wait(200) for rank in launch("unbroken")] == [0, 0]
    assert (tmp_path / "run/predictions.csv").read_bytes() == (tmp_path / "unbroken/predictions.csv").read_bytes()
    assert not (tmp_path / "elsewhere").exists()


def test_a_stray_world_size_starts_no_job(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.delenv("RANK", raising=False)
    with ranks.joined():
        assert ranks.count() == 1
