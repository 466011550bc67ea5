"""A throwaway home, a scripted model and a run's site, for benchmarks."""

import os
import tempfile
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path

from farm.containers import engine, images
from farm.gateway.upstream import Upstream
from farm.runs.brief import Brief
from farm.runs.creation import Submission, create
from farm.runs.events import StepStarted
from farm.settings.model import Settings
from farm.site import open_site
from tests.support.cli import Farm
from tests.support.model import KEY, Model

PROGRAMS = Path(__file__).with_name("programs")


@contextmanager
def scratch_farm():
    with engine.client() as api:
        images.ensure(api, print)
    with tempfile.TemporaryDirectory() as folder, closing(Model()) as model:
        farm = Farm(Path(folder), model)
        os.environ["FARM_HOME"] = str(farm.home)
        try:
            yield farm, model
        finally:
            farm.clean_up(containers=True)


@asynccontextmanager
async def scratch_site(model, app):
    run, owner = create(Submission(Brief(prompt="A benchmark", settings=Settings()), app))
    with owner:
        run.append(StepStarted(step="inputs", role="stage"))
        async with open_site(run, Upstream(model.url, "ANTHROPIC_API_KEY", KEY), print) as site:
            yield site
