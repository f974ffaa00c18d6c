"""The scenarios of `candor doctor`, on a machine that is only pretended."""

from candor_cli import pretended_doctor
from scenarios import scenario


@scenario
def version_skew(faulty):
    return pretended_doctor(**{"torch": "1.13.1"} if faulty else {})


@scenario
def driver_too_old(faulty):
    return pretended_doctor(driver=12080 if faulty else 13000)


@scenario
def gpu_unsupported(faulty):
    return pretended_doctor(capability=61 if faulty else 89)


@scenario
def gpu_unused(faulty):
    return pretended_doctor(cuda=None if faulty else "13.0")
