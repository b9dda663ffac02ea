"""Logins that work, which resemble password guessing."""

from selection.scenarios import messages
from selection.scenarios.everyday import log_in_by_ssh, log_in_to_broker
from selection.scenarios.site import Scene


def one_shot_publisher(site: Scene) -> None:
    """A sleeping sensor or a script: log in, publish, leave."""
    times = site.throughout(site.between(0.03, 100), site.between(0.005, 0.5), most=400)
    sessions = log_in_to_broker(site, site.open(times, site.device(), site.broker, 1883))
    for _ in range(site.count(1, 4)):
        sessions.send(site.around(site.between(10, 300), len(times), 0.1), acknowledge=site.chance(0.5))
        if site.chance(0.4):
            sessions.send(4, back=True)
    sessions.send(2).close(by_server=False)


def routine_logins(site: Scene) -> None:
    """Mail checks, snapshots by FTP, file shares, and an application's database connections."""
    port = site.pick(21, 21, 23, 25, 110, 143, 445, 554, 1433, 3306, 3306, 3389, 5432, 5900)
    period = site.between(0.05, 60)
    times = site.throughout(period, site.between(0.01, 1), most=300)
    clients = site.rng.choice(site.devices(site.pick(1, 1, site.count(2, 40))), len(times))
    sessions = site.open(times, clients, site.anyone(), port).connect()
    sessions.round_trip = site.between(0.0002, 0.05)
    if site.chance(0.6):
        sessions.send(site.count(20, 100), back=True)
    asked, told = site.between(8, 300), site.between(20, 1000)
    for _ in range(site.count(3 if port > 1024 else 5, 16)):
        sessions.ask(site.around(asked, len(times)), site.around(told, len(times)), site.between(0.0002, 0.1))
    if port == 21:
        data = site.open(sessions.time, clients, sessions.ends[1], site.ephemeral(len(times))).connect()
        data.send(site.count(500, 20_000)).close()
    sessions.close()


def login_checks(site: Scene) -> None:
    """A monitor logs in and out again. Unlike a refusal, which servers delay, this is over at once."""
    port = site.pick(21, 21, 23, 110, 445, 554, 1883, 1883, 3306, 5432)
    times = site.throughout(site.between(0.05 if port in (21, 23, 110, 1883) else 0.7, 30), 0.2, most=300)
    checks = site.open(times, site.device(), site.anyone(), port)
    checks.round_trip = site.between(0.0002, 0.04)
    if port == 1883:
        log_in_to_broker(site, checks)
        (checks.say(messages.MQTT_DISCONNECT) if site.chance(0.6) else checks).close()
        return
    checks.connect().send(site.count(20, 100), back=True)
    for _ in range(site.count(2, 4)):
        checks.ask(site.count(6, 30 if port < 200 else 400), site.count(10, 300), site.between(0.001, 0.05))
    checks.close()


def scripts_over_ssh(site: Scene) -> None:
    """Deployments, playbooks and monitors: a login that works, a command or two, and its output."""
    times = site.ticks(site.moment(), site.count(8, 200), site.between(0.2, 30), site.between(0.05, 1))
    servers = site.rng.choice(site.devices(site.pick(1, 1, site.count(2, 30))), len(times))
    sessions = site.open(times, site.device(), servers, site.pick(22, 22, 2222))
    least = log_in_by_ssh(site, sessions)
    if site.chance(0.6):  # offers a key first
        sessions.ask(site.count(110, 630), site.count(90, 590))
    sessions.ask(least + site.count(56, 1100), least, site.between(0.002, 0.3))
    if site.chance(0.8):  # OpenSSH lists its keys
        sessions.send(site.count(500, 1000), back=True)
    sessions.ask(site.count(52, 120), site.count(44, 200)).ask(site.count(60, 700), site.count(36, 110))
    for _ in range(site.count(1, 6)):
        sessions.wait(site.between(0.005, 1)).send(site.around(site.between(40, 2000), len(times)), back=True)
    sessions.send(site.count(36, 180), back=True).send(36).send(60).close(by_server=False)


def banner_checks(site: Scene) -> None:
    """A monitor or a load balancer reads a greeting and leaves, or collects SSH host keys."""
    port = site.pick(21, 22, 22, 25, 110, 554, 3306)
    times = site.throughout(site.between(1, 120), site.between(0.005, 0.2), most=300)
    servers = site.rng.choice(site.devices(site.pick(1, site.count(1, 30))), len(times))
    checks = site.open(times, site.device(), servers, port).connect().send(site.count(20, 100), back=True)
    if port == 22 and site.chance(0.3):
        checks.send(site.count(20, 45)).ask(site.count(300, 1600), 1100).ask(48, site.count(250, 900))
    elif port == 22 and site.chance(0.7):
        checks.send(site.count(20, 45)).send(site.pick(19, site.count(450, 1150)), back=True)
    elif port < 1024 and site.chance(0.6):
        checks.ask(6, site.count(10, 60))  # QUIT
    checks.close()


BEHAVIOURS = (one_shot_publisher, routine_logins, login_checks, scripts_over_ssh, banner_checks)
