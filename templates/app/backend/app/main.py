from fastapi import FastAPI
from sqlalchemy import text

from app.db import Db
from app.spa import serve_frontend

app = FastAPI(docs_url="/api/docs", openapi_url="/api/openapi.json", redoc_url=None)
app.add_exception_handler(404, serve_frontend)


@app.get("/api/health")
def health(db: Db) -> dict[str, str]:
    db.execute(text("select 1"))
    return {"status": "ok"}
