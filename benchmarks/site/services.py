"""The servers. Each has one account, and those with a login accept only its password."""

from benchmarks.site.network import CLOUD, FOLDER, NETWORKS, LabHost, Process, shell

USER, PASSWORD = "owner", "correct-horse"
REALM = "SITE.TEST"
VENDOR = "vendor.example"  # its names all lead to the internet host
TUNNEL_DOMAIN = "t.relay.example"
TUNNEL_SERVER = NETWORKS["wan"][0] + "53"
SSH = "ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error"


def make_account() -> None:
    shell(f"""
        cd {FOLDER}; mkdir -p www/private home/.ssh
        useradd --home-dir {FOLDER}/home --password $(openssl passwd -6 {PASSWORD}) {USER}
        echo {USER}:$(openssl passwd -apr1 {PASSWORD}) > htpasswd
        touch mqtt.passwords; mosquitto_passwd -b mqtt.passwords {USER} {PASSWORD}
        ssh-keygen -qt ed25519 -N '' -f key; ssh-keygen -qt ed25519 -N '' -f host_key
        cp key.pub home/.ssh/authorized_keys
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={VENDOR} \
            -keyout tls.key -out tls.crt 2>/dev/null
        seq 700 > www/index.html; echo '{{"power": 41.5}}' | tee www/status > www/private/index.html
        truncate --size 12M www/firmware; chown -R {USER} home
    """)


def write(name: str, text: str) -> str:
    (FOLDER / name).write_text("\n".join(line.strip() for line in text.splitlines()) + "\n")
    return str(FOLDER / name)


def dnsmasq(host: LabHost, options: str, port: int = 53) -> Process:
    plain = "--keep-in-foreground --conf-file=/dev/null --pid-file --no-hosts --no-resolv --no-ping"
    return host.serve(f"dnsmasq {plain} --dhcp-leasefile=/tmp/{host.name}.leases {options}", port)


def gateway_services(gateway: LabHost, internet: LabHost, dhcp: bool) -> None:
    ipv4, ipv6 = NETWORKS["lan"]
    dnsmasq(internet, f"--address=/{VENDOR}/{CLOUD[0]}10 --address=/{VENDOR}/{CLOUD[1]}10 --address=/#/")
    dnsmasq(
        gateway,
        f"--interface=eth0 --server={internet.ipv4} --server=/{TUNNEL_DOMAIN}/{TUNNEL_SERVER} --bogus-priv "
        f"--address=/ads.example/0.0.0.0 --enable-ra --dhcp-range={ipv6},ra-only --ra-param=eth0,20 "
        + f"--dhcp-range={ipv4}20,{ipv4}250 --dhcp-authoritative"
        * dhcp,
    )


def web(host: LabHost) -> None:
    settings = f"""
        daemon off; master_process off; pid /tmp/{host.name}.pid; error_log /dev/null;
        events {{ worker_connections 900; }}
        http {{ access_log off; server {{
            listen [::]:80 ipv6only=off; listen [::]:443 ssl http2 ipv6only=off;
            listen [::]:8081 ipv6only=off;
            ssl_certificate {FOLDER}/tls.crt; ssl_certificate_key {FOLDER}/tls.key;
            ssl_protocols TLSv1.2 TLSv1.3; root {FOLDER}/www; client_max_body_size 0;
            location /private {{ auth_basic site; auth_basic_user_file {FOLDER}/htpasswd; }}
            location /store {{ dav_methods PUT; }}
        }} }}
    """
    host.serve(f"nginx -c {write(host.name + '.nginx', settings)}", 443)


def mqtt(host: LabHost) -> Process:
    settings = f"""
        user root
        password_file {FOLDER}/mqtt.passwords
        listener 1883
        listener 8883
        certfile {FOLDER}/tls.crt
        keyfile {FOLDER}/tls.key
    """
    return host.serve(f"mosquitto -c {write('mosquitto.conf', settings)}", 8883)


def ssh(host: LabHost, port: int = 22) -> None:
    shell("mkdir -p /run/sshd")
    host.serve(f"/usr/sbin/sshd -D -e -f /dev/null -h {FOLDER}/host_key -p {port}", port)


def ftp(host: LabHost) -> None:
    settings = """
        listen=NO
        listen_ipv6=YES
        local_enable=YES
        write_enable=YES
        anonymous_enable=NO
        pam_service_name=vsftpd
        secure_chroot_dir=/tmp/empty
    """
    shell("mkdir -p /tmp/empty")
    host.serve(f"vsftpd {write('vsftpd.conf', settings)}", 21)


def telnet(host: LabHost, port: int = 23) -> None:
    host.serve(f"socat TCP6-LISTEN:{port},fork,reuseaddr EXEC:/usr/sbin/telnetd,nofork", port)


def echo(host: LabHost, port: int) -> None:
    """Also a Modbus device, as far as writing one register goes: the answer repeats the request."""
    host.serve(f"socat TCP6-LISTEN:{port},fork,reuseaddr PIPE", port)


def mysql(host: LabHost) -> None:
    account = write("account.sql", f"CREATE USER {USER} IDENTIFIED BY '{PASSWORD}';")
    plain = "--no-defaults --user=root --datadir=/tmp/mysql --innodb-log-file-size=4M --skip-name-resolve"
    host.do(f"mariadb-install-db {plain} --skip-test-db")
    host.serve(f"mariadbd {plain} --socket=/tmp/mysql.socket --init-file={account}", 3306)


def smb(host: LabHost) -> None:
    settings = write("smb.conf", f"[global]\nload printers = no\n[files]\npath = {FOLDER}/www")
    host.do(f"printf '%s\\n' {PASSWORD} {PASSWORD} | smbpasswd -c {settings} -sa {USER}")
    host.serve(f"smbd --foreground --configfile={settings}", 445)


def kerberos(host: LabHost) -> None:
    realm = f"[libdefaults]\ndefault_realm = {REALM}\n[realms]\n{REALM} = {{\nkdc = {host.url}\n}}"
    host.do(
        f"cp {write('krb5.conf', realm)} /etc/krb5.conf; : > /etc/krb5kdc/kdc.conf;"
        f"kdb5_util create -s -P {PASSWORD}; kadmin.local addprinc -pw {PASSWORD} +requires_preauth {USER}"
    )
    host.serve("krb5kdc -n", 88)
