"""Calls with one planted slip each, for the repair benchmark. A language model wrote the tools, requests and slips.

Each tool has one slip of each kind. Hints may be tuned on `TUNING`. `HELD_OUT` has other tools, and is only reported.
"""

from datetime import date, datetime, time
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

KINDS = {
    "number": "A quoted number",
    "boolean": "A quoted boolean",
    "encoded": "A list or object in a string",
    "words": "A number in words, or with a unit",
    "enum": "A wrong enum member",
    "range": "A number out of range",
    "missing": "A missing key",
    "misspelt": "A misspelt key",
    "shape": "An object's shape",
    "date": "A date's or time's format",
}
LEFT_OUT = object()


class Case(NamedTuple):
    tool: type[BaseModel]
    kind: str
    request: str
    sent: dict[str, Any]
    meant: dict[str, Any]


class Closed(BaseModel):
    model_config = ConfigDict(extra="forbid")


def slips(tool, request, meant, **changes_by_kind):
    """One case for each kind: the intended arguments, with that kind's changes made to them."""
    return [
        Case(tool, kind, request, {key: each for key, each in (meant | changes).items() if each is not LEFT_OUT}, meant)
        for kind, changes in changes_by_kind.items()
    ]


class Price(Closed):
    low: int
    high: int


class SearchProducts(Closed):
    query: str
    limit: int = Field(le=500)
    in_stock: bool = False
    brands: list[str] = []
    sort: Literal["price_asc", "price_desc", "newest"] = None
    price: Price = None
    added_after: date = None


class Guest(Closed):
    name: str
    phone: str


class BookTable(Closed):
    restaurant: str
    people: int
    outdoors: bool = False
    meal: Literal["breakfast", "lunch", "dinner"] = None
    tip_rate: float = Field(None, ge=0, le=1)
    guest: Guest = None
    at: time = None


class Owner(Closed):
    login: str


class CreateTicket(Closed):
    title: str
    project: str
    hours: float = None
    private: bool = False
    priority: Literal["low", "medium", "high"] = None
    sprint: int = Field(None, ge=1)
    watchers: list[int] = []
    owner: Owner = None
    due: datetime = None


class Size(Closed):
    width: int
    height: int


class ConvertImage(Closed):
    file_path: str
    format: Literal["png", "jpeg", "webp"]
    quality: int = Field(None, ge=1, le=100)
    rotate: int = None
    keep_metadata: bool = True
    size: Size = None
    expires: date = None


TUNING = [
    *slips(
        SearchProducts,
        "Find desk lamps that are in stock, as many as you can list.",
        {"query": "desk lamps", "limit": 500, "in_stock": True},
        boolean={"in_stock": "true"},
        words={"limit": "five hundred"},
        range={"limit": 1000},
        misspelt={"in_stock": LEFT_OUT, "inStock": True},
    ),
    *slips(
        SearchProducts,
        "List 20 kettles by Bosch or Braun, cheapest first.",
        {"query": "kettles", "limit": 20, "brands": ["Bosch", "Braun"], "sort": "price_asc"},
        number={"limit": "20"},
        encoded={"brands": "Bosch,Braun"},
        enum={"sort": "cheapest"},
        missing={"limit": LEFT_OUT},
    ),
    *slips(
        SearchProducts,
        "List 5 rugs from $40 to $90, added after 14 March 2026.",
        {"query": "rugs", "limit": 5, "price": {"low": 40, "high": 90}, "added_after": "2026-03-14"},
        shape={"price": "40-90"},
        date={"added_after": "14/03/2026"},
    ),
    *slips(
        BookTable,
        "Book dinner for six at Nopa, indoors.",
        {"restaurant": "Nopa", "people": 6, "outdoors": False, "meal": "dinner"},
        boolean={"outdoors": "False"},
        words={"people": "6 people"},
        enum={"meal": "Dinner"},
        missing={"restaurant": LEFT_OUT},
    ),
    *slips(
        BookTable,
        "Book Zuni for two at 7:30 pm, with a 15% tip.",
        {"restaurant": "Zuni", "people": 2, "at": "19:30:00", "tip_rate": 0.15},
        number={"tip_rate": "0.15"},
        range={"tip_rate": 15},
        misspelt={"people": LEFT_OUT, "party_size": 2},
        date={"at": "7:30 pm"},
    ),
    *slips(
        BookTable,
        "Book Lers for 3 under Ana, phone 555-0142.",
        {"restaurant": "Lers", "people": 3, "guest": {"name": "Ana", "phone": "555-0142"}},
        encoded={"guest": '{"name": "Ana", "phone": "555-0142"}'},
        shape={"guest": ["Ana", "555-0142"]},
    ),
    *slips(
        CreateTicket,
        "Open a private, urgent ticket 'Fix login' in WEB.",
        {"title": "Fix login", "project": "WEB", "private": True, "priority": "high"},
        boolean={"private": "yes"},
        enum={"priority": "urgent"},
        missing={"project": LEFT_OUT},
        misspelt={"title": LEFT_OUT, "titel": "Fix login"},
    ),
    *slips(
        CreateTicket,
        "Open 'Add tests' in API for the first sprint. It takes 2.5 hours. Users 4 and 9 watch it.",
        {"title": "Add tests", "project": "API", "sprint": 1, "hours": 2.5, "watchers": [4, 9]},
        number={"watchers": ["4", "9"]},
        encoded={"watchers": "[4, 9]"},
        words={"hours": "2.5 hours"},
        range={"sprint": 0},
    ),
    *slips(
        CreateTicket,
        "Open 'Renew cert' in OPS for kim, due 2 June 2026 at 09:00 UTC.",
        {"title": "Renew cert", "project": "OPS", "owner": {"login": "kim"}, "due": "2026-06-02T09:00:00Z"},
        shape={"owner": "kim"},
        date={"due": "June 2, 2026 09:00 UTC"},
    ),
    *slips(
        ConvertImage,
        "Convert cat.png to JPEG at the best quality, without its metadata.",
        {"file_path": "cat.png", "format": "jpeg", "quality": 100, "keep_metadata": False},
        boolean={"keep_metadata": "false"},
        enum={"format": "jpg"},
        range={"quality": 255},
        misspelt={"file_path": LEFT_OUT, "path": "cat.png"},
    ),
    *slips(
        ConvertImage,
        "Convert logo.bmp to an 800 by 600 PNG.",
        {"file_path": "logo.bmp", "format": "png", "size": {"width": 800, "height": 600}},
        number={"size": {"width": "800", "height": "600"}},
        encoded={"size": "{'width': 800, 'height': 600}"},
        missing={"size": {"width": 800}},
        shape={"size": LEFT_OUT, "width": 800, "height": 600},
    ),
    *slips(
        ConvertImage,
        "Turn map.tif by 90 degrees and save it as WebP, to expire on 31 January 2027.",
        {"file_path": "map.tif", "format": "webp", "rotate": 90, "expires": "2027-01-31"},
        words={"rotate": "90deg"},
        date={"expires": "Jan 31, 2027"},
    ),
]


class Passenger(Closed):
    first: str
    last: str


class FindFlights(Closed):
    origin: str
    destination: str
    seats: int = Field(None, le=9)
    max_price: int = None
    nonstop: bool = False
    cabin: Literal["economy", "business", "first"] = None
    airlines: list[str] = []
    passenger: Passenger = None
    depart: date = None


class Payee(Closed):
    account_id: str


class SendPayment(Closed):
    amount: float
    currency: Literal["USD", "EUR", "GBP"]
    instant: bool = False
    instalments: int = Field(None, ge=1)
    invoices: list[int] = []
    payee: Payee = None
    pay_on: date = None


class Colour(Closed):
    red: int
    green: int
    blue: int


class SetLight(Closed):
    room: str
    on: bool
    brightness: float = Field(None, ge=0, le=1)
    fade_seconds: int = None
    mode: Literal["steady", "blink", "pulse"] = None
    colour: Colour = None
    until: time = None


class Filter(Closed):
    field: str
    equals: str


class ReadLogs(Closed):
    service: str
    max_lines: int = Field(le=200)
    follow: bool = False
    level: Literal["debug", "info", "warning", "error"] = None
    hosts: list[str] = []
    filter: Filter = None
    since: datetime = None


class Address(Closed):
    city: str
    country: str


class ShipParcel(Closed):
    order_id: int
    weight_kg: float
    fragile: bool = False
    speed: Literal["standard", "two_day", "overnight"] = None
    insured_percent: int = Field(None, le=100)
    to: Address = None
    pickup: date = None


class Attendee(Closed):
    email: str


class PlanMeeting(Closed):
    subject: str
    minutes: int
    record: bool = False
    repeat: Literal["daily", "weekly", "monthly"] = None
    month: int = Field(None, ge=1, le=12)
    rooms: list[str] = []
    attendees: list[Attendee] = []
    start: datetime = None


class Point(Closed):
    lat: float
    lon: float


class GetForecast(Closed):
    days: int = Field(le=14)
    units: Literal["metric", "imperial"]
    city: str = None
    hourly: bool = False
    measures: list[str] = []
    point: Point = None
    first_day: date = None


class Resources(Closed):
    cpus: int
    memory_gb: int


class DeployApp(Closed):
    app_name: str
    target: Literal["dev", "staging", "production"]
    replicas: int = None
    traffic_share: float = Field(None, ge=0, le=1)
    dry_run: bool = False
    ports: list[int] = []
    resources: Resources = None
    at: time = None


HELD_OUT = [
    *slips(
        FindFlights,
        "Find nonstop coach flights from SFO to JFK under $450.",
        {"origin": "SFO", "destination": "JFK", "nonstop": True, "cabin": "economy", "max_price": 450},
        number={"max_price": "450"},
        boolean={"nonstop": "true"},
        words={"max_price": "$450"},
        enum={"cabin": "coach"},
    ),
    *slips(
        FindFlights,
        "Find KLM or SAS flights from OSL to AMS, with as many seats as one booking allows.",
        {"origin": "OSL", "destination": "AMS", "airlines": ["KLM", "SAS"], "seats": 9},
        encoded={"airlines": '["KLM", "SAS"]'},
        range={"seats": 99},
        missing={"destination": LEFT_OUT},
        misspelt={"origin": LEFT_OUT, "from": "OSL"},
    ),
    *slips(
        FindFlights,
        "Find Li Wei a flight from PEK to SIN on 23 April 2027.",
        {"origin": "PEK", "destination": "SIN", "passenger": {"first": "Li", "last": "Wei"}, "depart": "2027-04-23"},
        shape={"passenger": "Li Wei"},
        date={"depart": "04/23/2027"},
    ),
    *slips(
        SendPayment,
        "Pay 79.5 euros instantly, all in one go.",
        {"amount": 79.5, "currency": "EUR", "instant": True, "instalments": 1},
        number={"amount": "79.5"},
        boolean={"instant": "True"},
        enum={"currency": "euro"},
        range={"instalments": 0},
    ),
    *slips(
        SendPayment,
        "Pay 1200 US dollars for invoices 31 and 32.",
        {"amount": 1200, "currency": "USD", "invoices": [31, 32]},
        encoded={"invoices": "31, 32"},
        words={"amount": "1200 dollars"},
        missing={"currency": LEFT_OUT},
        misspelt={"invoices": LEFT_OUT, "invoice_ids": [31, 32]},
    ),
    *slips(
        SendPayment,
        "Pay 60 pounds to account AC-77 on 15 August 2026.",
        {"amount": 60, "currency": "GBP", "payee": {"account_id": "AC-77"}, "pay_on": "2026-08-15"},
        shape={"payee": "AC-77"},
        date={"pay_on": "15 August 2026"},
    ),
    *slips(
        SetLight,
        "Switch the hall light on at 40%, flashing.",
        {"room": "hall", "on": True, "brightness": 0.4, "mode": "blink"},
        number={"brightness": "0.4"},
        enum={"mode": "flashing"},
        range={"brightness": 40},
        missing={"on": LEFT_OUT},
    ),
    *slips(
        SetLight,
        "Fade the porch light off over ten seconds, until 6:15 am.",
        {"room": "porch", "on": False, "fade_seconds": 10, "until": "06:15:00"},
        boolean={"on": "false"},
        words={"fade_seconds": "ten"},
        misspelt={"fade_seconds": LEFT_OUT, "fadeSeconds": 10},
        date={"until": "6:15am"},
    ),
    *slips(
        SetLight,
        "Switch the den light on in RGB 255, 80, 0.",
        {"room": "den", "on": True, "colour": {"red": 255, "green": 80, "blue": 0}},
        encoded={"colour": '{"red": 255, "green": 80, "blue": 0}'},
        shape={"colour": [255, 80, 0]},
    ),
    *slips(
        ReadLogs,
        "Follow the warnings of billing, with as many lines as allowed.",
        {"service": "billing", "max_lines": 200, "follow": True, "level": "warning"},
        boolean={"follow": "yes"},
        enum={"level": "WARN"},
        range={"max_lines": 10000},
        missing={"service": LEFT_OUT},
    ),
    *slips(
        ReadLogs,
        "Show 50 lines of auth from web1 and web2.",
        {"service": "auth", "max_lines": 50, "hosts": ["web1", "web2"]},
        number={"max_lines": "50"},
        encoded={"hosts": "['web1', 'web2']"},
        words={"max_lines": "50 lines"},
        misspelt={"max_lines": LEFT_OUT, "lines": 50},
    ),
    *slips(
        ReadLogs,
        "Show 10 lines of cart where user is bo, since 1 May 2026 at 14:00 UTC.",
        {
            "service": "cart",
            "max_lines": 10,
            "filter": {"field": "user", "equals": "bo"},
            "since": "2026-05-01T14:00:00Z",
        },
        shape={"filter": {"user": "bo"}},
        date={"since": "1 May 2026 14:00 UTC"},
    ),
    *slips(
        ShipParcel,
        "Ship order 5521, 3.2 kg and fragile, for the next day.",
        {"order_id": 5521, "weight_kg": 3.2, "fragile": True, "speed": "overnight"},
        number={"order_id": "5521"},
        boolean={"fragile": "true"},
        words={"weight_kg": "3.2kg"},
        enum={"speed": "next_day"},
    ),
    *slips(
        ShipParcel,
        "Ship order 88, 7 kg, fully insured. Pick it up on 19 October 2026.",
        {"order_id": 88, "weight_kg": 7, "insured_percent": 100, "pickup": "2026-10-19"},
        range={"insured_percent": 1000},
        misspelt={"weight_kg": LEFT_OUT, "weight": 7},
        date={"pickup": "19.10.2026"},
    ),
    *slips(
        ShipParcel,
        "Ship order 914, 2 kg, to Lyon in France.",
        {"order_id": 914, "weight_kg": 2, "to": {"city": "Lyon", "country": "France"}},
        encoded={"to": '{"city": "Lyon", "country": "France"}'},
        missing={"to": {"city": "Lyon"}},
        shape={"to": "Lyon, France"},
    ),
    *slips(
        PlanMeeting,
        "Plan a 15 minute Standup for every day of January, not recorded.",
        {"subject": "Standup", "minutes": 15, "repeat": "daily", "month": 1, "record": False},
        number={"minutes": "15"},
        boolean={"record": "no"},
        enum={"repeat": "every day"},
        range={"month": 0},
    ),
    *slips(
        PlanMeeting,
        "Plan a Retro of forty-five minutes in rooms Oak and Elm.",
        {"subject": "Retro", "minutes": 45, "rooms": ["Oak", "Elm"]},
        encoded={"rooms": "Oak, Elm"},
        words={"minutes": "forty-five"},
        missing={"minutes": LEFT_OUT},
        misspelt={"subject": LEFT_OUT, "title": "Retro"},
    ),
    *slips(
        PlanMeeting,
        "Plan a 30 minute Demo with jo@example.com on 18 February 2027 at 16:00 UTC.",
        {"subject": "Demo", "minutes": 30, "attendees": [{"email": "jo@example.com"}], "start": "2027-02-18T16:00:00Z"},
        shape={"attendees": ["jo@example.com"]},
        date={"start": "02/18/2027 4pm UTC"},
    ),
    *slips(
        GetForecast,
        "Get Lima's hourly forecast in Celsius, as far ahead as it goes.",
        {"days": 14, "units": "metric", "city": "Lima", "hourly": True},
        boolean={"hourly": "true"},
        enum={"units": "celsius"},
        range={"days": 30},
        misspelt={"units": LEFT_OUT, "unit": "metric"},
    ),
    *slips(
        GetForecast,
        "Get three days of wind and rain for Reno, in imperial units.",
        {"days": 3, "units": "imperial", "city": "Reno", "measures": ["wind", "rain"]},
        encoded={"measures": '["wind", "rain"]'},
        words={"days": "three days"},
        missing={"days": LEFT_OUT},
    ),
    *slips(
        GetForecast,
        "Get 2 days in metric at latitude 48.2, longitude 16.4, from 24 December 2026.",
        {"days": 2, "units": "metric", "point": {"lat": 48.2, "lon": 16.4}, "first_day": "2026-12-24"},
        number={"point": {"lat": "48.2", "lon": "16.4"}},
        shape={"point": LEFT_OUT, "lat": 48.2, "lon": 16.4},
        date={"first_day": "2026/12/24"},
    ),
    *slips(
        DeployApp,
        "Deploy shop to prod for 25% of the traffic. This is no dry run.",
        {"app_name": "shop", "target": "production", "traffic_share": 0.25, "dry_run": False},
        boolean={"dry_run": "false"},
        enum={"target": "prod"},
        range={"traffic_share": 25},
        misspelt={"dry_run": LEFT_OUT, "dry-run": False},
    ),
    *slips(
        DeployApp,
        "Deploy four replicas of blog to staging, on ports 80 and 443.",
        {"app_name": "blog", "target": "staging", "replicas": 4, "ports": [80, 443]},
        number={"ports": ["80", "443"]},
        encoded={"ports": "[80, 443]"},
        words={"replicas": "four"},
        missing={"target": LEFT_OUT},
    ),
    *slips(
        DeployApp,
        "Deploy wiki to dev with 2 CPUs and 8 GB, at 11 pm.",
        {"app_name": "wiki", "target": "dev", "resources": {"cpus": 2, "memory_gb": 8}, "at": "23:00:00"},
        shape={"resources": "2 CPUs, 8 GB"},
        date={"at": "11 pm"},
    ),
]
