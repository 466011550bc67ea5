from app import levels, recordings, tune
from app.db import Db
from app.spa import serve_frontend
from fastapi import FastAPI
from sqlalchemy import text

app = FastAPI(docs_url="/api/docs", openapi_url="/api/openapi.json", redoc_url=None)
app.add_exception_handler(404, serve_frontend)
for router in (levels.router, tune.router, recordings.router):
    app.include_router(router, prefix="/api")


@app.get("/api/health")
def health(db: Db) -> dict[str, str]:
    db.execute(text("select 1"))
    return {"status": "ok"}
