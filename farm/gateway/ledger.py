"""The budget as a ceiling: no call is made until the most that it could cost is in the journal."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from farm.gateway import prices
from farm.gateway.caller import Caller, Refusal
from farm.gateway.messages import Json
from farm.gateway.policy import Demand
from farm.runs.events import Reserved, Settled
from farm.runs.run import Run


class Charge:
    """What one call cost. Until more is known, it may have cost all that was reserved."""

    def __init__(self, reservation: Reserved, tariff: prices.Tariff, demand: Demand) -> None:
        self.reservation, self.tariff, self.demand = reservation, tariff, demand
        self.usd, self.unsettled_usd, self.tokens = 0.0, reservation.usd, prices.tokens({})

    def waive(self) -> None:
        self.unsettled_usd = 0

    def meter(self, message: Json) -> None:
        """Only a reply that has a stop reason has its final usage."""
        if usage := message.get("usage"):
            self.tokens, self.usd = prices.tokens(usage), self.tariff.cost(usage)
            if message.get("stop_reason"):
                self.unsettled_usd = 0
                return
            at_most = self.tariff.cost({**usage, "output_tokens": self.demand.output_tokens})
            self.unsettled_usd = max(0, (self.reservation.usd if self.demand.server_tool_uses else at_most) - self.usd)


class Ledger:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._in_flight: dict[int, float] = {}
        self._settled = asyncio.Event()

    async def reserve(self, caller: Caller, model: str, tariff: prices.Tariff, demand: Demand) -> Charge:
        """Calls in flight seldom cost what they reserved, so a call that only they stand in the way of waits."""
        state, usd = self.run.state, tariff.most(demand)
        while (excess := state.committed_usd + usd - (state.budget - caller.held_back)) > 0:
            if excess > sum(self._in_flight.values()):
                kept = f", of which ${caller.held_back:.2f} is kept for judging" if caller.held_back else ""
                message = (
                    f"${state.committed_usd:.2f} is used of the ${state.budget:g} budget{kept}, "
                    f"and the next call could cost ${usd:.2f}."
                )
                raise Refusal("budget", message, 402)
            self._settled.clear()
            await self._settled.wait()
        reservation = Reserved(call=state.calls, step=caller.step, role=caller.role, model=model, usd=usd)
        self.run.append(reservation)
        self._in_flight[reservation.call] = usd
        return Charge(reservation, tariff, demand)

    @contextmanager
    def settling(self, charge: Charge) -> Iterator[None]:
        call = charge.reservation.call
        try:
            yield
        finally:
            del self._in_flight[call]
            self._settled.set()
            self.run.append(
                Settled(call=call, usd=charge.usd, tokens=charge.tokens, unsettled_usd=charge.unsettled_usd)
            )
