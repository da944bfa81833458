"""A stand-in for Discord's gateway and REST API. A user's DM channel has the user's id."""

import asyncio
import itertools
import json
import re
import time
from collections import defaultdict

from aiohttp import web

from tests.fakes.chat import Shown

TOKEN = "stand-in.discord.secret"
APP, GUILD, CHANNEL, ROLE, THREAD = 9001, 9002, 9003, 9004, 9005
MESSAGE_CONTENT_FLAG = 1 << 19


def reply(body, status=200):
    # discord.py reads JSON only if the content type has no charset.
    return web.Response(
        body=json.dumps(body), status=status, headers={"Content-Type": "application/json"}
    )


def refusal(status, code):
    return reply({"code": code, "message": "Refused"}, status)


def person(user):
    return {
        "id": str(user),
        "username": f"u{user}",
        "discriminator": "0",
        "avatar": None,
        "bot": user == APP,
    }


def member(roles=()):
    return {"roles": list(map(str, roles)), "joined_at": None, "flags": 0, "permissions": "0"}


def channel_of(channel):
    if channel == CHANNEL:
        return {"id": str(channel), "type": 0, "name": "general", "position": 0}
    if channel == THREAD:
        details = {
            "archived": False,
            "auto_archive_duration": 60,
            "archive_timestamp": "2027-01-01T00:00:00+00:00",
        }
        counts = {"message_count": 0, "member_count": 1, "thread_metadata": details}
        return {
            "id": str(channel),
            "type": 11,
            "name": "t",
            "parent_id": str(CHANNEL),
            "owner_id": str(APP),
            **counts,
        }
    return {"id": str(channel), "type": 1, "recipients": [person(channel)]}


class FakeDiscord:
    name = "discord"

    def __init__(self, on_show=lambda message: None):
        self.calls, self.commands, self.files, self.intents = [], [], {}, []
        self.chats, self.log = defaultdict(dict), defaultdict(list)
        self.fault = None  # async (route, body) -> a response to give instead, or None
        self.roles = defaultdict(list)  # By user; None for one who has left.
        self.flags, self.identifies_left = 0, 1000
        self.on_show = on_show
        self.listening = asyncio.Event()
        self.socket = self.url = None
        self._tokens, self._nonces, self._count = {}, {}, itertools.count()

    def routes(self):
        return [
            web.get("/gateway/", self._gateway),
            web.get("/cdn/{name}", self._file),
            web.route("*", "/api/v10/{path:.*}", self._rest),
        ]

    def shown(self, chat):
        return list(self.chats[chat].values())

    async def say(self, user, text="", chat=None, roles=(), **fields):
        message = self._message(chat or user, text, user) | fields
        self.log[chat or user].append(message)
        if chat:  # Only the gateway tells these.
            self.roles[user] = roles
            message = message | {"guild_id": str(GUILD), "member": member(roles)}
        if self.socket is not None and not self.socket.closed:
            await self._dispatch("MESSAGE_CREATE", message)
        return message

    async def attach(self, user, name, content, media_type, text=""):
        self.files[name] = content
        file = {"id": "1", "filename": name, "size": len(content), "content_type": media_type}
        url = f"{self.url}/cdn/{name}"
        if media_type.startswith("audio/"):
            file |= {"duration_secs": 1, "waveform": "AA=="}
        return await self.say(user, text, attachments=[file | {"url": url, "proxy_url": url}])

    async def slash(self, user, name, chat=CHANNEL, extra=None, **options):
        given = [{"name": key, "type": 3, "value": value} for key, value in options.items()]
        return await self.interact(
            user, chat, 2, {"name": name, "type": 1, "options": given}, **extra or {}
        )

    async def press(self, user, shown, label):
        message = self._message(shown.chat, shown.text, APP) | {"flags": 64 * shown.ephemeral}
        data = {"custom_id": shown.buttons[label], "component_type": 2}
        record = await self.interact(user, shown.chat, 3, data, message=message)
        record["original"] = shown.id

    async def interact(self, user, chat, kind, data, **fields):
        event = self._snowflake()
        record = self._tokens[f"t{event}"] = {"chat": chat, "original": None, "is_expired": False}
        in_guild = {
            "guild_id": str(GUILD),
            "member": member() | {"user": person(user)},
            "context": 0,
        }
        payload = {"id": str(event), "application_id": str(APP), "type": kind, "token": f"t{event}"}
        payload |= {
            "version": 1,
            "channel": channel_of(chat),
            "attachment_size_limit": 1,
            "data": data,
        }
        payload |= in_guild if chat in (CHANNEL, THREAD) else {"user": person(user), "context": 1}
        await self._dispatch("INTERACTION_CREATE", payload | fields)
        return record

    async def _gateway(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 40000}})
        async for frame in socket:
            event = json.loads(frame.data)
            if event["op"] in (1, 6):  # A heartbeat is acknowledged; a resume is refused.
                await socket.send_json({"op": 11} if event["op"] == 1 else {"op": 9, "d": False})
            elif event["op"] == 2:
                self.socket = socket
                self.intents.append(event["d"]["intents"])
                await self._greet(f"ws://{request.host}/gateway/")
        return socket

    async def _greet(self, url):
        session = {
            "session_id": "s",
            "resume_gateway_url": url,
            "application": {"id": str(APP), "flags": 0},
        }
        await self._dispatch("READY", {"user": person(APP), "guilds": [], **session})
        roles = [{"id": str(role), "name": "r", "permissions": "0"} for role in (GUILD, ROLE)]
        places = {
            kind: [channel_of(chat) | {"last_message_id": (self.log[chat] or [{}])[-1].get("id")}]
            for kind, chat in (("channels", CHANNEL), ("threads", THREAD))
        }
        await self._dispatch(
            "GUILD_CREATE", {"id": str(GUILD), "name": "G", "roles": roles, **places}
        )
        self.listening.set()

    async def _dispatch(self, name, data):
        await self.socket.send_json({"op": 0, "t": name, "s": next(self._count), "d": data})

    async def _file(self, request):
        return web.Response(body=self.files[request.match_info["name"]])

    async def _rest(self, request):
        route, body = f"{request.method} /{request.match_info['path']}", await self._body(request)
        self.calls.append((route, body))
        if self.fault and (response := await self.fault(route, body)) is not None:
            return response
        if match := re.fullmatch(r"POST /interactions/\d+/(\w+)/callback", route):
            return self._acknowledge(self._tokens[match[1]], body)
        if match := re.fullmatch(r"(\w+) /webhooks/\d+/(\w+)(?:/messages/(.+))?", route):
            if (record := self._tokens[match[2]])["is_expired"]:
                return refusal(401, 50027)
            target = record["original"] if match[3] == "@original" else match[3]
            return self._write(match[1], record["chat"], target, body)
        if request.headers["Authorization"] != f"Bot {TOKEN}":
            return refusal(401, 0)
        if match := re.fullmatch(r"GET /channels/(\d+)/messages", route):
            after = int(request.query["after"])
            later = [one for one in self.log[int(match[1])] if int(one["id"]) > after]
            return reply(later[: int(request.query["limit"])][::-1])
        if match := re.fullmatch(r"GET /guilds/\d+/members/(\d+)", route):
            roles = self.roles[int(match[1])]
            return refusal(404, 10007) if roles is None else reply(member(roles))
        if match := re.fullmatch(r"(\w+) /channels/(\d+)/messages(?:/(\d+))?", route):
            return self._write(match[1], int(match[2]), match[3], body)
        return reply(self._look_up(route, body))

    def _look_up(self, route, body):
        if route.startswith("PUT"):
            self.commands = body
        if route.endswith("/commands"):
            return self.commands
        if route.endswith("/applications/@me"):
            texts = dict.fromkeys(("name", "description", "verify_key"), "x")
            switches = {"icon": None, "bot_public": True, "bot_require_code_grant": False}
            return {"id": str(APP), "owner": person(1), "flags": self.flags, **texts, **switches}
        if route == "GET /gateway/bot":
            limit = {"remaining": self.identifies_left, "reset_after": 3_600_000}
            return {"url": "", "shards": 1, "session_start_limit": limit}
        if route == "POST /users/@me/channels":
            return channel_of(int(body["recipient_id"]))
        return person(APP) if route == "GET /users/@me" else {}

    def _acknowledge(self, record, body):
        record["response"] = body
        if body["type"] == 5:
            is_hidden = bool(body.get("data", {}).get("flags", 0) & 64)
            shown = Shown(self._snowflake(), record["chat"], "", ephemeral=is_hidden)
            self.chats[shown.chat][shown.id], record["original"] = shown, shown.id
        return reply(
            {"interaction": {"id": "1", "type": 2, "response_message_id": record["original"]}}
        )

    def _write(self, method, chat, target, body):
        old = self.chats[chat].get(int(target or self._nonces.get(body.get("nonce"), 0)))
        if target and not old:
            return refusal(404, 10008)
        if method == "DELETE":
            del self.chats[chat][old.id]
            return web.Response(status=204)
        text = body.get("content", "")
        if len(text) > 2000 or not (text.strip() or body.get("files")):
            return refusal(400, 50035)
        buttons = {
            b["label"]: b["custom_id"]
            for row in body.get("components", [])
            for b in row["components"]
        }
        is_hidden = old.ephemeral if old else bool(body.get("flags", 0) & 64)
        shown = Shown(
            old.id if old else self._snowflake(),
            chat,
            text,
            buttons,
            body.get("files", {}),
            body,
            is_hidden,
        )
        self.chats[chat][shown.id] = shown
        if "nonce" in body:
            self._nonces[body["nonce"]] = shown.id
        self.on_show(shown)
        return reply(self._message(chat, text, APP) | {"id": str(shown.id)})

    def _snowflake(self):
        return (int(time.time() * 1000) - 1420070400000) << 22 | next(self._count) % 2**22

    def _message(self, chat, text, author):
        mentions = [person(APP)] if f"<@{APP}>" in text else []
        message = {"id": str(self._snowflake()), "channel_id": str(chat), "author": person(author)}
        return message | {"content": text, "type": 0, "mentions": mentions, "attachments": []}

    @staticmethod
    async def _body(request):
        if request.content_type == "application/json":
            return await request.json()
        form = await request.post()
        files = {f.filename: f.file.read() for f in form.values() if isinstance(f, web.FileField)}
        return json.loads(form["payload_json"]) | {"files": files} if files else {}
