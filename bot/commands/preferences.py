"""What each person can set for themselves."""

from datetime import datetime

from bot.commands.registry import command
from bot.commands.remembered import remind
from bot.core import budget
from bot.core.request import Request
from bot.messages import Answer, Button
from bot.support.i18n import LANGUAGES, N_, _, language, language_name, match_language
from bot.support.text import escape, fold
from bot.support.units import UNITS, read_unit
from bot.support.zones import read_zone, zone_label

MAX_PERSONA_CHARS = 4_000
MAX_PERSONAS = 100
_RESET = ("default", "reset", "off", "none", "clear", "auto", "默认")


@command("model", N_("Choose the model"), N_("name"), personal=True)
async def model(request: Request, wish: str) -> Answer | str:
    router = request.app.router
    if not (present := router.choose(request.person.get("model"))):
        return _("No model is set up. The operator needs to set OPENAI_MODEL.")
    # A button carries the name's end, as a command on one has to be short.
    matches = [name for name in router.offered if fold(wish) in (fold(name), fold(_tail(name)))]
    if wish and (matches or fold(wish) in _RESET):
        await request.person.set("model", matches[0] if matches else "")
        request.reply.take_over(request.incoming.pressed)
        return _("Now using {model}.", model=escape((matches or router.offered)[0]))
    buttons = tuple(Button(name, f"/model {_tail(name)}") for name in router.offered[:25])
    unknown = _("That model is not on offer.") + " " if wish else ""
    return Answer(unknown + _("You are using {model}.", model=escape(present.name)), buttons)


def _tail(name: str) -> str:
    return name.encode()[-56:].decode(errors="ignore")


@command(
    "persona", N_("Tell me how to act in this conversation"), N_("instructions"), personal=True
)
async def persona(request: Request, words: str) -> str:
    person, field = request.person, f"persona:{request.public_conversation}"
    if not words:
        present = (
            f"> {escape(' '.join(person.get(field).split()))}\n\n" if person.get(field) else ""
        )
        return present + _("Set one with /persona and its text. /persona default removes it.")
    if fold(words) in _RESET:
        await person.set(field, "")
        return _("Back to my usual self.")
    if len(words) > MAX_PERSONA_CHARS:
        return _("That is over the limit of {most} characters.", most=MAX_PERSONA_CHARS)
    if not person.get(field) and len(person.starting_with("persona:")) >= MAX_PERSONAS:
        return _("You have personas in {most} conversations. Remove one first.", most=MAX_PERSONAS)
    await person.set(field, words)
    return _("I will act that way in this conversation.")


@command("language", N_("Choose the language of my own messages"), N_("language"), personal=True)
async def choose_language(request: Request, wish: str) -> Answer | str:
    named = (code for code in LANGUAGES if fold(language_name(code)).endswith(fold(wish)))
    code = match_language(wish) or (next(named, "") if len(wish) > 1 else "")
    if not code and fold(wish) not in _RESET:
        buttons = tuple(Button(language_name(code), f"/language {code}") for code in LANGUAGES)
        return Answer(_("Choose a language."), buttons)
    await request.person.set("language", code)
    language.set((await request.app.access.standing(request.incoming)).language)
    request.reply.take_over(request.incoming.pressed)
    return _("I will use English for my own messages.")


@command("timezone", N_("Set your time zone"), N_("zone"), personal=True)
async def timezone(request: Request, wish: str) -> Answer | str:
    person, zone = request.person, read_zone(wish) if wish else request.standing.zone
    how = _("Set it with a city or a name: /timezone Shanghai, /timezone Europe/Paris")
    if zone is None:
        return _("I do not know that time zone.") + f" {how}"
    now = _(
        "Your time zone is {zone}, where it is {time}.",
        zone=escape(zone_label(zone)),
        time=f"{datetime.now(zone):%H:%M}",
    )
    if not wish:
        return f"{now} {how}"
    await person.set("timezone", str(zone))
    waiting = f"errand:awaiting-zone:{request.incoming.conversation}"
    if reminder := await request.app.store.call("GETDEL", waiting):
        return f"{now}\n\n{await remind(request, reminder)}"
    return now


@command("units", N_("Choose Celsius or Fahrenheit"), N_("unit"), personal=True)
async def units(request: Request, wish: str) -> Answer | str:
    if (unit := read_unit(wish)) not in UNITS:
        buttons = Button("°C", "/units celsius"), Button("°F", "/units fahrenheit")
        return Answer(_("Choose a unit for temperatures."), buttons)
    await request.person.set("unit", unit)
    request.reply.take_over(request.incoming.pressed)
    return _("I will give temperatures in {unit}.", unit=f"°{unit[0].upper()}")


@command("usage", N_("Show how many tokens you have used today"), personal=True)
async def show_usage(request: Request, _argument: str) -> str:
    spent, most = request.standing.spent, request.app.settings.daily_tokens
    if request.standing.is_admin or not most:
        return _("You have used {spent:,} tokens today. You have no limit.", spent=spent)
    used = _("You have used {spent:,} of your {most:,} tokens today.", spent=spent, most=most)
    return f"{used} {budget.renewal(request)}"
