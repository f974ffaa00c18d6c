"""The guard: it names the line, the layer and the sample behind a fault in any PyTorch program."""

__version__ = "0.2.0"


def guard(*, strict: bool | None = None, verify: bool | None = None) -> None:
    """Guards this process from now on. Call it again to change the settings.

    strict: raise RuntimeError at a silent fault, in place of a warning.
    verify: compare each new shape of convolution, product, softmax and normalisation with a reference.

    The first call for a version of torch compiles the guard. If that fails, it raises RuntimeError.
    """
    from .session import start

    start(strict, verify)
