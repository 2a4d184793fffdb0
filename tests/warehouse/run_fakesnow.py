"""Serves fakesnow on a loopback port. It runs in fakesnow's own environment."""

import json
import sys

import uvicorn
from fakesnow.server import login_request, routes
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route


async def login(request):
    """With the fields that version 5 of Snowflake's driver requires, and fakesnow leaves out."""
    reply = json.loads((await login_request(request)).body)
    reply["data"] |= {"masterToken": "dummy", "sessionId": 1}
    reply["data"] |= {"validityInSeconds": 3600, "masterValidityInSeconds": 3600}
    return JSONResponse(reply)


first = Route("/session/v1/login-request", login, methods=["POST"])
uvicorn.run(
    Starlette(routes=[first, *routes]), host="127.0.0.1", port=int(sys.argv[1]), access_log=False
)
