"""The checks that stand before each call that costs money or changes a blog."""

from attrs import frozen

from editdesk.engine.batch import Batch
from editdesk.engine.recorder import Recorder
from editdesk.errors import Superseded
from editdesk.events import Waiting
from editdesk.locks import Lock


@frozen
class Fence:
    _batch: Batch
    _recorder: Recorder
    lock: Lock

    async def confirm(self) -> None:
        """Raises unless the run is still this attempt's."""
        if not await self._batch.ports.locks.is_held(self.lock) or self._batch.launch.stop == "outlived":
            raise Superseded("A newer attempt has taken over the run.")

    async def before_pushing(self) -> None:
        await self.confirm()
        while self._batch.launch.pause:
            self._recorder.tell(Waiting("its flow run to be resumed"))
            await self._batch.launch.wait_while_paused()
            await self.confirm()

    async def before_paying(self) -> None:
        await self._batch.reservations.reserve(self._recorder)
        await self.before_pushing()
