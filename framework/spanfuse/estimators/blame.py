"""Name the file when a loaded model fails in a way that no fitted one does."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from spanfuse.errors import ModelFileError, SpanfuseError
from spanfuse.persistence.skops_archive import version_advice

Method = TypeVar("Method", bound=Callable[..., Any])


def blames_file(method: Method) -> Method:
    """Decorate a method of an estimator. Arrays that do not fit each other show only once they are used."""

    @wraps(method)
    def guarded(estimator: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return method(estimator, *arguments, **options)
        except Exception as error:
            if not hasattr(estimator, "_file") or isinstance(error, SpanfuseError | Warning):
                raise
            advice = version_advice(estimator._model)
            raise ModelFileError(
                f"The model in {estimator._file} fails on these rows ({type(error).__name__}: {error})"
                f"{advice or '. If they are like its training rows, the file is malformed'}."
            ) from error

    return cast(Method, guarded)
