"""Password guessing, and honest logins in bulk or with a slip of the finger."""

from benchmarks.site import services
from benchmarks.site.lab import Attack, Lab, repeat, situation
from benchmarks.site.services import PASSWORD, SSH, USER, write


def hydra(site: Lab, service: str, guesses: int, tasks: int = 4) -> str:
    wrong = write("guesses", "\n".join(f"summer{number}" for number in range(guesses)))
    target = f"{'-6' * (site.version == 6)} {site.server.ip} {service}"
    return f"hydra -I -V -t {tasks} -l {USER} -P {wrong} {target}"


def mariadb(site: Lab, password: str) -> str:
    return f"mariadb --no-defaults -h {site.server.ip} -u {USER} -p{password} -e 'SELECT 6 * 7'"


def smbclient(site: Lab, password: str) -> str:
    return f"smbclient //server/files -I {site.server.ip} -W WORKGROUP -U {USER}%{password} -c ls"


@situation(4, 6)
def ssh_guessing(site: Lab) -> Attack:
    """hydra tries 40 passwords, several in each connection"""
    services.ssh(site.server)
    site.laptop.run(hydra(site, "ssh", 40), "ATTEMPT", 40)
    return site.by_laptop("bruteforce")


@situation(4)
def ssh_guessing_on_another_port(site: Lab) -> Attack:
    """OpenSSH's client tries one password a connection, from the internet, on port 2222"""
    services.ssh(site.server, 2222)
    guesser = site.outsider(66)
    guess = f"sshpass -p summer$n {SSH} -o NumberOfPasswordPrompts=1 -p 2222 {USER}@{site.server.ip} true"
    guesser.run(repeat(20, guess, 2), "Permission denied", 20)
    return Attack("bruteforce", guesser.addresses, site.server.addresses)


@situation(4, 6)
def ftp_guessing(site: Lab) -> Attack:
    """hydra tries 40 passwords on vsftpd"""
    services.ftp(site.server)
    site.laptop.run(hydra(site, "ftp", 40), "ATTEMPT", 40)
    return site.by_laptop("bruteforce")


@situation(4, 6)
def telnet_guessing(site: Lab) -> Attack:
    """24 wrong passwords for telnetd and login, one a connection"""
    services.telnet(site.server)
    typed = f"(sleep 2; echo {USER}; sleep 2; echo summer$n; sleep 6) | busybox telnet {site.server.ip} & :"
    site.laptop.run(repeat(24, typed, 1.5), "Login incorrect", 18)
    return site.by_laptop("bruteforce")


@situation(4, 6)
def http_guessing(site: Lab) -> Attack:
    """hydra tries 60 passwords on nginx's basic login, on port 8081"""
    site.laptop.run(hydra(site, "http-get /private/ -s 8081", 60), "ATTEMPT", 60)
    return site.by_laptop("bruteforce")


@situation(4, 6)
def mqtt_guessing(site: Lab) -> Attack:
    """30 wrong passwords for Mosquitto, by MQTT 3.1.1 over IPv4 and MQTT 5 over IPv6"""
    protocol = 5 if site.version == 6 else 311
    guess = f"mosquitto_pub -h {site.server.ip} -V {protocol} -u {USER} -P summer$n -t a -n"
    site.laptop.run(repeat(30, guess, 0.7), "(?i)not authori", 30)
    return site.by_laptop("bruteforce")


@situation(4)
def mysql_guessing(site: Lab) -> Attack:
    """30 wrong passwords for MariaDB"""
    services.mysql(site.server)
    site.laptop.run(repeat(30, mariadb(site, "summer$n"), 0.7), "Access denied", 30)
    return site.by_laptop("bruteforce")


@situation(4)
def smb_guessing(site: Lab) -> Attack:
    """20 wrong passwords for Samba"""
    services.smb(site.server)
    site.laptop.run(repeat(20, smbclient(site, "summer$n"), 1), "LOGON_FAILURE", 20)
    return site.by_laptop("bruteforce")


@situation(4)
def kerberos_guessing(site: Lab) -> Attack:
    """25 wrong passwords for MIT Kerberos"""
    services.kerberos(site.server)
    site.laptop.run(repeat(25, f"echo summer$n | kinit {USER}", 0.7), "Password incorrect", 25)
    return site.by_laptop("bruteforce")


@situation(4, 6)
def ssh_key_logins(site: Lab) -> None:
    """30 good SSH key logins in 30 s"""
    services.ssh(site.server)
    site.laptop.run(repeat(30, f"{SSH} -i key {USER}@{site.server.ip} echo in", 0.8), "^in$", 30)


@situation(4)
def ssh_password_logins(site: Lab) -> None:
    """20 good SSH password logins that print nothing, after two refused keys each"""
    services.ssh(site.server)
    site.laptop.do("for name in old older; do ssh-keygen -qt ecdsa -N '' -f $name; done")
    login = f"sshpass -p {PASSWORD} {SSH} -i old -i older {USER}@{site.server.ip} true && echo in"
    site.laptop.run(repeat(20, login, 1), "^in$", 20)


@situation(4)
def ssh_key_checks(site: Lab) -> None:
    """a monitor fetches the SSH host key every 3 s, and never logs in"""
    services.ssh(site.server)
    site.laptop.run(repeat(15, f"ssh-keyscan {site.server.ip}", 3), "ssh-ed25519", 15)


@situation(4)
def ftp_uploads(site: Lab) -> None:
    """a camera logs in to FTP 40 times to store a picture"""
    services.ftp(site.server)
    site.laptop.do("head -c 30000 /dev/urandom > picture")
    upload = f"curl -su {USER}:{PASSWORD} -w '%{{http_code}}\\n' -T picture ftp://{site.server.ip}/$n.jpg"
    site.laptop.run(repeat(40, upload, 0.7), "226", 40)


@situation(4, 6)
def http_challenges(site: Lab) -> None:
    """40 good HTTP logins, each of which is first asked for by a 401"""
    fetch = f"curl -s --anyauth -u {USER}:{PASSWORD} http://{site.server.url}/private/"
    site.laptop.run(repeat(40, fetch, 0.7), "power", 40)


@situation(4)
def mqtt_login_for_each_message(site: Lab) -> None:
    """a script connects and logs in for each of 150 MQTT messages"""
    site.laptop.run(
        repeat(150, f"mosquitto_pub {site.login} -q 1 -t meter -m $n && echo sent", 0.2), "sent", 150
    )


@situation(4)
def office_logins(site: Lab) -> None:
    """15 good logins each to MariaDB, Samba and Kerberos, after one mistyped password each"""
    for start in (services.mysql, services.smb, services.kerberos):
        start(site.server)

    def logins(password: str) -> str:
        kinit = f"echo {password} | kinit -c ticket {USER} && echo in"
        return f"{mariadb(site, password)}; {smbclient(site, password)}; {kinit}"

    site.laptop.run(f"{logins('correct-hose')}; {repeat(15, logins(PASSWORD), 1)}", "^42$|firmware|^in$", 45)
