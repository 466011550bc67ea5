"""What a reply cost, and the most that a request could."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cache

from genai_prices import Usage, calc_price
from genai_prices.types import ModelPrice

from farm.errors import BadInput
from farm.gateway.messages import Json
from farm.gateway.policy import Demand
from farm.runs.events import Tokens
from farm.settings.model import Price

LARGEST_WINDOW = 1_000_000


def tokens(usage: Json) -> Tokens:
    return Tokens(
        input=usage.get("input_tokens") or 0,
        cache_write=usage.get("cache_creation_input_tokens") or 0,
        cache_read=usage.get("cache_read_input_tokens") or 0,
        output=usage.get("output_tokens") or 0,
    )


@dataclass(frozen=True)
class Tariff:
    price: ModelPrice
    window: int

    def cost(self, usage: Json) -> float:
        used = tokens(usage)
        long_cache = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
        priced = Usage(
            input_tokens=used.input + used.cache_write + used.cache_read,
            cache_write_tokens=used.cache_write,
            cache_write_1h_tokens=min(long_cache, used.cache_write),
            cache_read_tokens=used.cache_read,
            output_tokens=used.output,
            web_searches=(usage.get("server_tool_use") or {}).get("web_search_requests") or 0,
        )
        return float(self.price.calc_price(priced)["total_price"])

    def most(self, demand: Demand) -> float:
        """Every input token at the dearest rate that the request allows, once for each time the model reads them."""
        size = min(demand.input_tokens or self.window, self.window) * (demand.server_tool_uses + 1)
        rest = {
            "output_tokens": demand.output_tokens,
            "server_tool_use": {"web_search_requests": demand.server_tool_uses},
        }
        cached = {
            "cache_creation_input_tokens": size,
            "cache_creation": {"ephemeral_1h_input_tokens": size * demand.long_cache},
        }
        return max(self.cost(rest | cached), self.cost(rest | {"input_tokens": size}))


@cache
def published(model: str) -> Tariff:
    try:
        found = calc_price(Usage(input_tokens=1), model, provider_id="anthropic")
    except LookupError as error:
        hint = f"Check its name, or give its price: --set 'gateway.prices={{\"{model}\"={{input=4, output=20}}}}'"
        raise BadInput(f"The model `{model}` has no known price, so its cost could not be capped.", hint) from error
    return Tariff(found.model_price, found.model.context_window or LARGEST_WINDOW)


def tariff(model: str, own: dict[str, Price]) -> Tariff:
    if not (price := own.get(model)):
        return published(model)

    def rate(given: float | None, multiple: float = 1) -> Decimal:
        return Decimal(str(price.input * multiple if given is None else given))

    rates = ModelPrice(
        input_mtok=rate(price.input),
        output_mtok=rate(price.output),
        cache_read_mtok=rate(price.cache_read, 0.1),
        cache_write_mtok=rate(price.cache_write, 1.25),
        cache_write_1h_mtok=rate(price.cache_write_1h, 2),
        web_searches_kcount=Decimal(10),
    )
    return Tariff(rates, LARGEST_WINDOW)
