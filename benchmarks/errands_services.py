"""What stands around the bot in errands.py: made-up facts, and a meter before the model."""

import json
import re

import aiohttp
from aiohttp import web
from yarl import URL

from bot.model.assembly import Assembly
from bot.model.errors import ModelError
from bot.model.prompt import Prompt
from bot.model.wires import WIRES
from tests.fakes.services import FakeServices
from tests.fakes.web import serve_routes

OTHER_NAMES = {"巴黎": "paris", "东京": "tokyo", "圣保罗": "sao paulo", "são paulo": "sao paulo"}
# No model knows these, so a right answer comes from a search.
FACTS = {
    "velmora|维尔莫拉": "The Velmora Bridge opened last month. It is 2,847 metres long.",
    "quillfest": "Quillfest's top prize went to the novel Salt Orchard. A ticket costs 38 euros.",
    "zentrix": "Zentrix 9, the newest phone from Zentrix, costs 749 dollars and weighs 163 grams.",
    "青岚|qinglan": "青岚博物馆每周二闭馆，成人门票 65 元。",
    "harlow": "Harlow Rovers won the cup final, and Okonedo scored the only goal.",
    "云栖|yunqi": "云栖马拉松今年共有 18600 人参赛。",
}


class Services(FakeServices):
    async def _geocode(self, request):
        name = request.query["name"].lower()
        for other, known in OTHER_NAMES.items():
            name = known if name.startswith(other) else name
        return await super()._geocode(
            request.clone(rel_url=request.rel_url.update_query(name=name))
        )

    async def _searxng(self, request):
        query = request.query["q"]
        found = [fact for key, fact in FACTS.items() if re.search(key, query, re.IGNORECASE)]
        engines = request.query.get("engines", "bing").split(",")
        texts = ["Opening hours, maps and reviews.", *found, "Sign up for our newsletter."]
        results = [
            {
                "url": f"https://news{n}.example/",
                "title": "News",
                "content": text,
                "engines": engines,
            }
            for n, text in enumerate(texts)
        ]
        return web.json_response({"results": results, "unresponsive_engines": []})


class Meter:
    """Passes every request on to the model's server, and notes what goes by."""

    def __init__(self, url):
        self._target, self.first_request_bytes = URL(url), 0
        self.reset()

    async def __aenter__(self):
        self._http = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(), trust_env=True)
        self._runner, url = await serve_routes([web.route("*", "/{path:.*}", self._pass_on)])
        self.url = url + self._target.path_qs
        return self

    async def __aexit__(self, *_):
        await self._http.close()
        await self._runner.cleanup()

    def reset(self):
        self.tokens, self._lines = 0, []

    def take_lines(self):
        lines, self._lines = self._lines, []
        return lines

    async def _pass_on(self, request):
        body, url = await request.read(), self._target.join(request.rel_url)
        headers = {k: v for k, v in request.headers.items() if k.lower() != "host"}
        try:
            async with self._http.request(request.method, url, data=body, headers=headers) as reply:
                content = await reply.read()
        except aiohttp.ClientError as error:
            return web.Response(status=502, text=str(error))
        if wire := next((w for w in WIRES.values() if request.path.endswith(w.PATH)), None):
            self.first_request_bytes = self.first_request_bytes or len(body)
            self._note(wire, json.loads(body), content.decode(errors="replace"))
        return web.Response(status=reply.status, body=content, content_type=reply.content_type)

    def _note(self, wire, asked, stream):
        last = (asked.get("messages") or asked["input"])[-1]
        self._lines.append(f"    sent: {last.get('content') or last.get('output')!r}")
        assembly = Assembly(Prompt("", []))  # With no tools, it leaves the text as it came.
        try:
            for event in re.findall(r"^data: ?(\{.*)", stream, re.MULTILINE):
                wire.read(json.loads(event), assembly)
            step = assembly.step("")
            calls = "".join(f" {call.name}{call.arguments}" for call in step.calls)
            self._lines.append(f"    model: {step.text!r}{calls}")
        except (ModelError, ValueError):
            self._lines.append(f"    failed: {stream[-300:]!r}")
        self.tokens += sum(assembly.usage or ())
