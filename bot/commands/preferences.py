"""What each person can set for themselves."""

from datetime import datetime

from bot.commands.registry import command
from bot.commands.reminders import remind
from bot.engine.command import Request
from bot.features.personas import Persona
from bot.jobs import Answer
from bot.messages import Button
from bot.support.i18n import LANGUAGES, N_, _, language, language_name, match_language
from bot.support.text import escape, fold
from bot.support.units import UNITS, read_unit
from bot.support.zones import read_zone, zone_label

_RESET = ("default", "reset", "off", "none", "clear", "auto", "默认")


@command("model", N_("Choose the model"), N_("name"), personal=True)
async def model(request: Request, wish: str) -> Answer | str:
    offered, chosen = request.chat.models, request.standing.preferences.model
    if not offered:
        return _("No model is set up. The operator needs to set OPENAI_MODEL.")
    # A button carries the name's end, as a command on one has to be short.
    matches = [name for name in offered if fold(wish) in (fold(name), fold(_tail(name)))]
    if wish and (matches or fold(wish) in _RESET):
        await request.standing.preferences.set_model(matches[0] if matches else "")
        request.replace_pressed()
        return _("Now using {model}.", model=escape((matches or offered)[0]))
    buttons = tuple(Button(name, f"/model {_tail(name)}") for name in offered[:25])
    unknown = _("That model is not on offer.") + " " if wish else ""
    return Answer(
        unknown
        + _("You are using {model}.", model=escape(chosen if chosen in offered else offered[0])),
        buttons,
    )


def _tail(name: str) -> str:
    return name.encode()[-56:].decode(errors="ignore")


@command(
    "persona", N_("Tell me how to act in this conversation"), N_("instructions"), personal=True
)
async def persona(request: Request, words: str) -> str:
    present = Persona(request.person, str(request.conversation.public))
    if not words:
        quoted = f"> {escape(' '.join(present.words.split()))}\n\n" if present.words else ""
        return quoted + _("Set one with /persona and its text. /persona default removes it.")
    await present.set("" if fold(words) in _RESET else words)
    return (
        _("I will act that way in this conversation.")
        if present.words
        else _("Back to my usual self.")
    )


@command("language", N_("Choose the language of my own messages"), N_("language"), personal=True)
async def choose_language(request: Request, wish: str) -> Answer | str:
    named = (code for code in LANGUAGES if fold(language_name(code)).endswith(fold(wish)))
    code = match_language(wish) or (next(named, "") if len(wish) > 1 else "")
    if not code and fold(wish) not in _RESET:
        buttons = tuple(Button(language_name(code), f"/language {code}") for code in LANGUAGES)
        return Answer(_("Choose a language."), buttons)
    await request.standing.preferences.set_language(code)
    language.set(request.standing.language)
    request.replace_pressed()
    return _("I will use English for my own messages.")


@command("timezone", N_("Set your time zone"), N_("zone"), personal=True)
async def timezone(request: Request, wish: str) -> Answer | str:
    zone = read_zone(wish) if wish else request.standing.zone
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
    await request.standing.preferences.set_zone(zone)
    if reminder := await request.features.reminders.take_kept(
        request.person, str(request.conversation)
    ):
        return f"{now}\n\n{await remind(request, reminder)}"
    return now


@command("units", N_("Choose Celsius or Fahrenheit"), N_("unit"), personal=True)
async def units(request: Request, wish: str) -> Answer | str:
    if (unit := read_unit(wish)) not in UNITS:
        buttons = Button("°C", "/units celsius"), Button("°F", "/units fahrenheit")
        return Answer(_("Choose a unit for temperatures."), buttons)
    await request.standing.preferences.set_unit(unit)
    request.replace_pressed()
    return _("I will give temperatures in {unit}.", unit=f"°{unit[0].upper()}")


@command("usage", N_("Show how many tokens you have used today"), personal=True)
async def show_usage(request: Request, _argument: str) -> str:
    usage, most = request.features.usage, request.settings.daily_tokens
    spent = await usage.spent(request.person.account)
    if request.standing.is_admin or not most:
        return _("You have used {spent:,} tokens today. You have no limit.", spent=spent)
    used = _("You have used {spent:,} of your {most:,} tokens today.", spent=spent, most=most)
    return f"{used} {usage.renewal(request.standing.zone)}"
