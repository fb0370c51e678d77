"""Progress bars."""

import os
import sys
from typing import Any

lazy from tqdm import tqdm


def create_progress_bar(
    label: str, unit: str, enabled: bool = True, total: int | None = None
) -> Any:
    """A bar for terminals and notebooks. CLINBAYES_PROGRESS=0 hides every one."""
    is_notebook = "ipykernel" in sys.modules
    is_interactive = is_notebook or (sys.stderr is not None and sys.stderr.isatty())
    is_visible = enabled and is_interactive and os.environ.get("CLINBAYES_PROGRESS") != "0"
    return tqdm(
        desc=label,
        unit=unit,
        total=total,
        leave=False,
        disable=not is_visible,
        file=sys.stdout if is_notebook else sys.stderr,
    )
