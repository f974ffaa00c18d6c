from concurrent.futures import ThreadPoolExecutor

import pytest

SOLVERS = ["micromamba", "mamba", "conda"]


@pytest.mark.parametrize("first", range(len(SOLVERS)))
def test_the_first_solver_present_is_used_with_conda_forge_alone(bare_machine, first):
    for name in SOLVERS[first:]:
        bare_machine.add_solver(name)
    assert bare_machine.dev("build").returncode == 0
    assert [name for name in SOLVERS if bare_machine.calls(name)] == [SOLVERS[first]]
    assert "--override-channels --channel conda-forge" in bare_machine.calls(SOLVERS[first])[0]


def test_a_conda_that_is_off_the_path_is_found_through_its_hook(bare_machine):
    conda = bare_machine.folder / "miniforge/conda"
    bare_machine.add_solver(conda)
    assert bare_machine.dev("build", CONDA_EXE=str(conda)).returncode == 0


def test_a_solver_can_be_named(machine):
    machine.add_solver("conda")
    assert "CANDOR_SOLVER" in machine.dev("build", CANDOR_SOLVER="pixi").stderr
    assert machine.dev("build", CANDOR_SOLVER="conda").returncode == 0
    assert not machine.calls("micromamba")


@pytest.mark.parametrize(("pip", "venv"), [(True, False), (False, True), (False, False)])
def test_rattler_needs_only_one_of_pip_and_venv(bare_machine, pip, venv):
    solving = f"if [[ $1 == *solve.py ]]; then {bare_machine.install_into('$2')}; fi"
    in_venv = bare_machine.folder / "python"
    bare_machine.add_program(in_venv, solving)
    make_venv = f'mkdir -p "$4/bin"; cp "{in_venv}" "$4/bin"' if venv else "exit 1"
    bare_machine.add_program("python3", f"case $2 in pip) exit {int(not pip)};; venv) {make_venv};; esac\n{solving}")
    done = bare_machine.dev("build")
    assert (done.returncode == 0) == ("py-rattler==" in bare_machine.log.read_text()) == (pip or venv)
    assert ("apt install python3-pip" in done.stderr) == (not pip and not venv)


def test_a_half_made_environment_is_made_again_from_nothing(machine):
    machine.add_solver(then='touch "$2/debris"; exit 1')
    assert machine.dev("build").returncode == 1
    machine.add_solver()
    assert machine.dev("build").returncode == 0
    assert not list(machine.folder.rglob("debris"))


def test_a_failure_of_pip_leaves_the_environment_unfinished(machine):
    machine.add_program(machine.template / "bin/python", "exit 1")
    assert [machine.dev("build", CANDOR_TORCH="cuda").returncode for _ in range(2)] == [1, 1]


def test_several_runs_at_once_make_one_environment(machine):
    machine.add_solver(then="sleep 0.5")
    with ThreadPoolExecutor(3) as pool:
        assert [done.returncode for done in pool.map(machine.dev, ["build"] * 3)] == [0, 0, 0]
    assert len(machine.calls("micromamba")) == len(machine.calls("cmake")) == 1


@pytest.mark.parametrize(("line", "environments"), [("  # a comment\n", 1), ("  - lmdb=0.9.35\n", 2)])
def test_only_a_change_of_packages_makes_a_new_environment(machine, line, environments):
    machine.dev("build")
    with (machine.checkout / "environment.yml").open("a") as file:
        file.write(line)
    machine.dev("build")
    assert len(machine.calls("micromamba")) == environments


@pytest.mark.parametrize("variable", ["HOME", "XDG_CACHE_HOME", "CANDOR_DEV_CACHE"])
def test_the_environment_can_be_put_elsewhere(machine, variable):
    machine.dev("build", **{variable: str(machine.folder / "elsewhere")})
    assert f"--prefix {machine.folder}/elsewhere/" in machine.calls("micromamba")[0]


def test_a_chosen_cache_with_a_space_is_refused(machine):
    done = machine.dev("build", CANDOR_DEV_CACHE=str(machine.folder / "my cache"))
    assert done.returncode == 1
    assert "no space" in done.stderr


def test_a_given_environment_is_used_as_it_is(bare_machine):
    assert bare_machine.dev("build", CANDOR_ENV=str(bare_machine.folder)).returncode == 1
    assert bare_machine.dev("build", CANDOR_ENV=str(bare_machine.template)).returncode == 0


@pytest.mark.parametrize(
    ("gpus", "setting", "pip", "told"),
    [
        ([], "", None, ""),
        (["580.65.06, 9.0"], "", "torch==2.13.0 torchvision==0.28.0", ""),
        (["575.57.08, 12.0"], "", "torch==2.10.0 torchvision==0.25.0", ""),
        (["580.65.06, 7.0"], "", "torch==2.10.0 torchvision==0.25.0", ""),
        (["580.65.06, 6.1", "580.65.06, 12.0"], "", "torch==2.13.0 torchvision==0.28.0", ""),
        (["470.256.02"], "", None, "driver 470.256.02 is too old"),
        (["580.65.06, 6.1"], "", None, "(compute capability 6.1) is too old"),
        (["580.65.06, [N/A]"], "", None, "no compute capability"),
        (["No devices were found"], "", None, "No devices were found"),
        (["580.65.06, 9.0"], "cpu", None, ""),
        (["550.54.15, 8.6"], "cuda", "torch==2.10.0 torchvision==0.25.0", ""),
        ([], "cuda", "torch==2.13.0 torchvision==0.28.0", ""),
        ([], "2.11", "torch==2.11.0 torchvision==0.26.0", ""),
        ([], "2.12.1", "torch==2.12.1 torchvision==0.27.1", ""),
    ],
)
def test_torch_suits_the_gpu_unless_it_is_named(machine, gpus, setting, pip, told):
    if gpus:
        machine.add_gpus(*gpus)
    done = machine.dev("exec", "env", CANDOR_TORCH=setting)
    assert told in done.stderr
    assert f"CANDOR_BUILD={machine.checkout}/build/{'cuda' if pip else 'cpu'}\n" in done.stdout
    assert [call.split(":all: ")[1] for call in machine.calls("python")] == ([pip] if pip else [])
    specs = machine.calls("micromamba")[0].split()
    assert any(spec.startswith("onnxruntime=") for spec in specs)
    assert sum("torch" in spec.split("=")[0] for spec in specs if "=" in spec) == (0 if pip else 3)


@pytest.mark.parametrize("setting", ["gpu", "2.9", "2.14.0"])
def test_an_unsupported_torch_is_refused(machine, setting):
    done = machine.dev("build", CANDOR_TORCH=setting)
    assert done.returncode == 1
    assert setting in done.stderr
    assert not machine.calls("micromamba")
