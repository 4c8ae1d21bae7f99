"""A scikit-learn estimator as the bytes of a skops archive, and back."""

import io
import re
from typing import Any
from zipfile import ZipFile

import sklearn
from sklearn.base import BaseEstimator

from spanfuse.core.fitted import held
from spanfuse.errors import ModelFileError, listed

_WRITER = "_spanfuse_saved_with"
# skops keeps a text as JSON inside its own JSON.
_VERSION = re.compile(rb'"_sklearn_version":\s*\{[^{}]*?"content":\s*"\\"([\w.+-]{1,40})\\""')


def pack(estimator: object) -> bytes:
    """Write only what skops opens without being told to trust it, so that a model file can run no code."""
    from skops.io import dumps, get_untrusted_types

    content: bytes = dumps(estimator)
    if untrusted := get_untrusted_types(data=content):
        raise ModelFileError(
            f"Cannot save the {type(estimator).__name__}: it holds {listed(untrusted)}, which cannot be "
            "opened safely. A forest or gradient boosting can be saved as the head itself, outside any "
            "pipeline or ensemble, and the head `mlp` replaces scikit-learn's perceptron."
        )
    return content


def unpack(content: bytes) -> Any:
    """Open an estimator, and note on it the version that first saved it."""
    from skops.io import loads

    with ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > len(content):
            raise ModelFileError("its scikit-learn estimator is compressed, which `save` never does")
        found = _VERSION.search(archive.read("schema.json"))
    version = found[1].decode() if found else sklearn.__version__
    try:
        estimator = loads(content)
    except Exception as error:  # a class that has moved or gone fails in many ways
        raise ModelFileError(f"{error}{_advice(version)}") from None
    if isinstance(estimator, BaseEstimator):
        vars(estimator).setdefault(_WRITER, version)
    return estimator


def version_advice(state: object) -> str:
    """Name the scikit-learn that wrote an estimator in this state, if it is not the installed one."""
    versions = {getattr(one, _WRITER, sklearn.__version__) for one in held(state, BaseEstimator)}
    return "".join(map(_advice, versions))


def _advice(version: str) -> str:
    if version == sklearn.__version__:
        return ""
    return (
        f". Its estimator was written by scikit-learn {version}, and this is {sklearn.__version__}: install "
        f"scikit-learn=={version}, or fit it again"
    )
