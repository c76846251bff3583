"""Running another program: no shell, no terminal, a time limit, and no child left behind."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import PIPE, CompletedProcess


async def run_program(
    arguments: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    *,
    seconds: float,
    stdin: bytes = b"",
) -> CompletedProcess[bytes]:
    """Raises TimeoutError, or OSError if the program cannot be started."""
    process = await asyncio.create_subprocess_exec(
        *arguments, cwd=folder, env=environment, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True
    )
    try:
        async with asyncio.timeout(seconds):
            stdout, stderr = await process.communicate(stdin)
    except BaseException:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        raise
    return CompletedProcess(arguments, await process.wait(), stdout, stderr)
