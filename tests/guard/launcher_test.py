"""`candor run` stands in for the program."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from guarded import environment, finish, launch, marked_line, start, write


def test_words_input_output_and_status_pass_through():
    program = "import sys; print(sys.argv[1:], input()); print('aside', file=sys.stderr); sys.exit(7)"
    outcome = finish(start(sys.executable, "-c", program, "--json", "--help", "--", "--strict"), "typed\n")
    assert (outcome.status, outcome.stderr, outcome["findings"]) == (7, "aside\n", [])
    assert outcome.stdout == "['--json', '--help', '--', '--strict'] typed\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_reaches_the_program(number):
    program = f"import signal as s; s.pthread_sigmask(0, [{number}]); print(flush=True); exit(s.sigwait([{number}]))"
    process = start(sys.executable, "-c", program)
    process.stdout.readline()
    process.send_signal(number)
    assert finish(process).status == number


def test_a_program_that_is_killed_takes_the_launcher_with_it():
    assert launch(sys.executable, "-c", "import os; os.kill(os.getpid(), 15)").status == -signal.SIGTERM


def test_a_launcher_that_is_killed_takes_the_program_with_it():
    process = start(sys.executable, "-c", "import time; print(flush=True); time.sleep(99)", env={"TMPDIR": os.getcwd()})
    process.stdout.readline()
    process.kill()
    assert process.communicate(timeout=60) == ("", "")  # the program would hold the pipes open


def test_the_users_own_path_and_sitecustomize_still_apply():
    Path("own").mkdir()
    Path("own/sitecustomize.py").write_text("print('customised')")
    outcome = launch(sys.executable, "-c", "import sys; print(sys.path[1])", env={"PYTHONPATH": "own"})
    assert outcome.stdout.splitlines()[-2:] == ["customised", os.path.abspath("own")]


def test_a_program_that_escapes_the_guard_is_reported():
    outcome = launch(sys.executable, "-I", "-c", "pass").succeeded()
    assert outcome.faults() == ["guard-unavailable"]
    assert "unguarded" in outcome.stderr


def test_wrong_usage():
    assert launch("no-such-program").status == 127
    for words in (["--"], ["--stricter", "--", "true"], ["--findings", "no/folder", "--", "true"]):
        assert subprocess.run(["candor", "run", *words], capture_output=True, check=False).returncode == 2


def test_torchrun_gives_one_finding_for_all_ranks():
    write("""
    import torch.distributed as ranks
    ranks.init_process_group("gloo")
    net = nn.parallel.DistributedDataParallel(nn.Sequential(model, nn.Softmax(1)))
    data = TensorDataset(X, Y)
    fit(net, DataLoader(data, 8, sampler=DistributedSampler(data)), lambda x, y: F.cross_entropy(net(x), y))  # here
    ranks.destroy_process_group()
    """)
    torchrun = "-m torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0"
    words = [*torchrun.split(), "--local-addr", "127.0.0.1", "train.py"]
    outcome = launch(sys.executable, *words, env={"GLOO_SOCKET_IFNAME": "lo"}).succeeded()
    assert outcome.faults() == ["softmax-twice"]
    assert outcome.finding("softmax-twice")["where"]["line"] == marked_line()
    assert outcome.stderr.count("warning[") == 1


def test_spawned_workers_are_guarded():
    write("""
    class Rows(Dataset):
        def __len__(self): return 8
        def __getitem__(self, i): return X[i, :6 - (i == 5)]
    if __name__ == "__main__":
        list(DataLoader(Rows(), 4, num_workers=1, multiprocessing_context="spawn"))
    """)
    assert launch(sys.executable, "train.py").finding("sample-mismatch")["where"]["sample"] == "5"


def test_an_interactive_session_goes_on_after_a_finding():
    cells = "import candor, torch; candor.guard()\ntorch.ones(3)[torch.tensor([5])]\nprint('still here')\n"
    variables = environment() | {"PYTHONPATH": str(Path(__file__).parents[2] / "python")}
    done = subprocess.run(
        [sys.executable, "-i"], input=cells, env=variables, capture_output=True, text=True, check=True
    )
    assert done.stdout == "still here\n"
    assert done.stderr.count("error[index-out-of-range]") == 1
