"""The array type that all annotations share."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
