"""Prints what the evaluator would otherwise spend its first turns finding out."""

from typing import Any

from playwright.sync_api import Error

from sandbox.browser import session
from sandbox.checks.remote_lane import RemoteLane
from sandbox.harness.app import App
from sandbox.protocol import AppMap, send

TABLES = """
select table_name || '(' || string_agg(column_name, ', ' order by ordinal_position) || ')' as line
from information_schema.columns where table_schema = 'public' and table_name <> 'alembic_version'
group by table_name order by table_name
"""


def body_fields(operation: dict[str, Any], document: dict[str, Any]) -> str:
    for content in operation.get("requestBody", {}).get("content", {}).values():
        schema = document["components"]["schemas"].get(content["schema"].get("$ref", "").split("/")[-1], {})
        required = schema.get("required", [])
        return " {" + ", ".join(name + "?" * (name not in required) for name in schema.get("properties", {})) + "}"
    return ""


def query_fields(operation: dict[str, Any]) -> str:
    names = [f"{field['name']}=" for field in operation.get("parameters", []) if field.get("in") == "query"]
    return "?" + "&".join(names) if names else ""


def routes(app: App) -> list[str]:
    for path in ("/api/openapi.json", "/openapi.json"):
        try:
            document = app.api("GET", path).json()
            return [
                f"{method.upper()} {route}{query_fields(operation)}{body_fields(operation, document)}"
                for route, operations in document["paths"].items()
                for method, operation in operations.items()
            ]
        except (Error, ValueError, LookupError, TypeError, AttributeError):
            continue  # an app need not describe its API
    return []


if __name__ == "__main__":
    with session(RemoteLane(0)) as browser:
        first_page = browser.run("page.goto('/')")["content"][0]["text"]
        send(AppMap(routes(browser.app)[:300], [row["line"] for row in browser.app.sql(TABLES)][:100], first_page))
