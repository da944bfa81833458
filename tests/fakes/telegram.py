"""A stand-in for Telegram's Bot API that keeps what each chat would show."""

import asyncio
import itertools
import json
import re
import time
from collections import defaultdict
from contextlib import suppress

from aiohttp import web

from tests.fakes.chat import Shown

TOKEN = "5550001:stand-in-telegram-secret"
ME = {"id": 5550001, "is_bot": True, "first_name": "Errand", "username": "errand_bot"}
GROUP = -1005


def units(text):
    return len(text.encode("utf-16-le")) // 2


def refusal(status, description, **parameters):
    body = {"ok": False, "error_code": status, "description": description}
    return web.json_response(body | {"parameters": parameters}, status=status)


class FakeTelegram:
    name = "telegram"

    def __init__(self, on_show=lambda message: None):
        self.pending, self.calls, self.files = [], [], {}
        self.chats, self.have_left = defaultdict(dict), set()
        self.fault = None  # async (method, params) -> a response to give instead, or None
        self.on_show = on_show
        self.listening = asyncio.Event()
        self._arrived = asyncio.Event()
        self._ids, self._updates = itertools.count(100), itertools.count(1)

    def routes(self):
        return [
            web.post("/bot{token}/{method}", self._call),
            web.get("/file/{bot}/{name}", self._file),
        ]

    def shown(self, chat):
        return list(self.chats[chat].values())

    def sent(self, method):
        return [params for called, params in self.calls if called == method]

    def message(self, user, text=None, chat=None, language="en", **fields):
        chat = chat or user
        sender = {"id": user, "is_bot": False, "first_name": f"U{user}", "language_code": language}
        message = {"message_id": next(self._ids), "date": int(time.time()), "from": sender}
        message["chat"] = {"id": chat, "type": "private" if chat > 0 else "supergroup"}
        for key, words in (("", text), ("caption_", fields.get("caption"))):
            if words:
                message[f"{key}entities"] = [
                    {"type": "mention", "offset": units(words[: m.start()]), "length": len(m[0])}
                    for m in re.finditer(r"(?<!\w)@\w+", words)
                ]
        return message | ({"text": text} if text else {}) | fields

    async def say(self, user, text=None, chat=None, **fields):
        message = self.message(user, text, chat, **fields)
        self.push(message=message)
        return message

    async def attach(self, user, name, content, media_type, text=None):
        self.files[name] = content
        file = {"file_id": name, "file_unique_id": name, "file_size": len(content)}
        if media_type.startswith("audio/"):
            return await self.say(user, caption=text, voice=file | {"duration": 1})
        document = file | {"file_name": name, "mime_type": media_type}
        return await self.say(user, caption=text, document=document)

    async def press(self, user, shown, label):
        message = self.message(ME["id"], shown.text, shown.chat, message_id=shown.id)
        sender = self.message(user)["from"]
        query = {"id": "1", "chat_instance": "1", "from": sender, "message": message}
        self.push(callback_query=query | {"data": shown.buttons[label]})

    def push(self, **update):
        self.pending.append({"update_id": next(self._updates)} | update)
        self._arrived.set()

    async def _file(self, request):
        return web.Response(body=self.files[request.match_info["name"]])

    async def _call(self, request):
        if request.match_info["token"].partition(":")[2][:8] != "stand-in":
            return refusal(401, "Unauthorized")
        method, params = request.match_info["method"], await self._params(request)
        if self.fault and (response := await self.fault(method, params)) is not None:
            return response
        if method == "getUpdates":
            result = await self._poll(params)
        else:
            self.calls.append((method, params))
            result = self.perform(method, params)
        if isinstance(result, web.Response):
            return result
        return web.json_response({"ok": True, "result": result})

    @staticmethod
    async def _params(request):
        if request.content_type == "application/json":
            return await request.json()
        form = await request.post()
        return {k: v if isinstance(v, web.FileField) else json.loads(v) for k, v in form.items()}

    async def _poll(self, params):
        self.listening.set()
        self.pending = [one for one in self.pending if one["update_id"] >= params.get("offset", 0)]
        if not self.pending:
            self._arrived.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), params["timeout"])
        return self.pending[:100]

    def perform(self, method, params):
        match method:
            case "getMe":
                return ME
            case "getFile":
                return {"file_id": "f", "file_unique_id": "f", "file_path": params["file_id"]}
            case "getChatMember":
                return {"status": "left" if params["user_id"] in self.have_left else "member"}
            case "setWebhook":
                self.listening.set()
            case "deleteMessage":
                del self.chats[params["chat_id"]][params["message_id"]]
            case "sendMessage" | "editMessageText" | "sendPhoto" | "sendDocument":
                return self._write(params)
        return True

    def _write(self, params):
        chat, text = params["chat_id"], params.get("text", "")
        upload, entities = params.get("photo") or params.get("document"), params.get("entities", [])
        if not upload and not 0 < units(text.strip()) <= 4096:
            return refusal(400, "Bad Request: message text is empty or too long")
        if any(one["offset"] + one["length"] > units(text) for one in entities):
            return refusal(400, "Bad Request: can't parse entities")
        if "message_id" in params and params["message_id"] not in self.chats[chat]:
            return refusal(400, "Bad Request: message to edit not found")
        rows = params.get("reply_markup", {}).get("inline_keyboard", [])
        buttons = {button["text"]: button["callback_data"] for row in rows for button in row}
        assert all(len(data.encode()) <= 64 for data in buttons.values())
        files = {upload.filename: upload.file.read()} if upload else {}
        shown = Shown(
            params.get("message_id") or next(self._ids), chat, text, buttons, files, params
        )
        self.chats[chat][shown.id] = shown
        self.on_show(shown)
        return self.message(ME["id"], text, chat, message_id=shown.id)
