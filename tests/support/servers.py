"""Real servers on free loopback ports, for tests and benchmarks.

Each takes a folder for its data, and works as a context manager. After `stop()` or `kill()`,
`start()` brings it back on the same port with the same data.
"""

import getpass
import http.client
import os
import re
import secrets
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

HOST = "127.0.0.1"
LOCAL_PROGRAMS = Path(__file__).parents[2] / ".servers" / "bin"
DJANGO_MANUAL = Path("/usr/share/doc/python-django-doc/html")


class MissingProgramError(Exception):
    pass


def find_program(name):
    # Debian puts nginx and PostgreSQL in folders that are not on an ordinary user's PATH.
    folders = [os.environ.get("PATH", os.defpath), str(LOCAL_PROGRAMS), "/usr/sbin"]
    folders += map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
    if path := shutil.which(name, path=os.pathsep.join(folders)):
        return path
    raise MissingProgramError(f"{name} is neither on PATH nor in .servers/bin: run `make servers`")


def free_port():
    with socket.socket() as listener:
        listener.bind((HOST, 0))
        return listener.getsockname()[1]


def make_certificate(folder):
    """A self-signed certificate for 127.0.0.1 and localhost, and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    subprocess.run(
        [
            *(find_program("openssl"), "req", "-x509", "-nodes", "-days", "2"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
            *("-subj", "/CN=localhost", "-addext", f"subjectAltName=IP:{HOST},DNS:localhost"),
            *("-out", certificate, "-keyout", key),
        ],
        check=True,
        capture_output=True,
    )
    return certificate, key


class Server:
    program: str
    health_path = "/"
    user = None
    """The account to run as, if not the current one."""

    def __init__(self, folder):
        self.executable = find_program(self.program)
        self.folder = Path(folder).absolute()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log = self.folder / f"{self.program}.log"
        self.port = free_port()
        self.process = None

    @property
    def url(self):
        return f"http://{HOST}:{self.port}"

    def start(self):
        """Return once the server answers. Does nothing if it runs already."""
        if self.process is not None and self.process.poll() is None:
            return self
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [self.executable, *map(str, self._arguments())],
                cwd=self.folder,
                env={"PATH": os.defpath, "HOME": str(self.folder), **self._environment()},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                user=self.user,
            )
        deadline = time.monotonic() + 60
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError, http.client.HTTPException):
                if self._is_ready():
                    return self
            time.sleep(0.02)
        self.kill()
        raise RuntimeError(f"{self.program} did not start:\n{self.log.read_text()[-2000:]}")

    def stop(self):
        if self.process is not None:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(10)
        self.kill()

    def kill(self):
        """End it as a crash would, with any workers of its own."""
        if self.process is not None and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self.process = None

    def restart(self):
        self.stop()
        return self.start()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def _arguments(self):
        raise NotImplementedError

    def _environment(self):
        return {}

    def _status(self):
        with closing(http.client.HTTPConnection(HOST, self.port, timeout=2)) as connection:
            connection.request("GET", self.health_path)
            return connection.getresponse().status

    def _is_ready(self):
        return self._status() == 200


class RedisServer(Server):
    """Its writes reach the operating system before it replies, and so survive `kill()`."""

    program = "redis-server"

    def __init__(self, folder, *, password=None, tls=False, options=()):
        super().__init__(folder)
        self.options = options
        self.password = password
        self.certificate, self._key = make_certificate(self.folder) if tls else (None, None)

    @property
    def url(self):
        login = f":{quote(self.password, safe='')}@" if self.password else ""
        address = f"{login}{HOST}:{self.port}/0"
        if self.certificate:
            return f"rediss://{address}?ssl_ca_certs={quote(str(self.certificate))}"
        return f"redis://{address}"

    def client(self):
        import redis

        return redis.Redis.from_url(self.url, protocol=2, decode_responses=True)

    def _arguments(self):
        yield from ("--bind", HOST, "--dir", self.folder, "--save", "", "--appendonly", "yes")
        yield from ("--appendfsync", "no")
        if self.password:
            yield from ("--requirepass", self.password)
        if self.certificate:
            yield from ("--port", 0, "--tls-port", self.port, "--tls-auth-clients", "no")
            yield from ("--tls-cert-file", self.certificate, "--tls-key-file", self._key)
        else:
            yield from ("--port", self.port)
        yield from self.options

    def _is_ready(self):
        connection = socket.create_connection((HOST, self.port), timeout=2)
        if self.certificate:
            context = ssl.create_default_context(cafile=self.certificate)
            connection = context.wrap_socket(connection, server_hostname=HOST)
        commands = [["AUTH", self.password]] if self.password else []
        with connection, connection.makefile("rb") as replies:
            for words in [*commands, ["PING"]]:
                parts = "".join(f"${len(word.encode())}\r\n{word}\r\n" for word in words)
                connection.sendall(f"*{len(words)}\r\n{parts}".encode())
                reply = replies.readline()
        return reply == b"+PONG\r\n"


class ValkeyServer(RedisServer):
    program = "valkey-server"


class KvrocksServer(RedisServer):
    program = "kvrocks"

    def _arguments(self):
        yield from ("--bind", HOST, "--port", self.port, "--dir", self.folder)
        yield from ("--log-dir", "stdout", "--workers", 2)
        yield from ("--requirepass", self.password) if self.password else ()
        yield from self.options


class MeilisearchServer(Server):
    program = "meilisearch"
    health_path = "/health"

    def __init__(self, folder, *, key="a-master-key-for-tests", options=()):
        super().__init__(folder)
        self.key = key
        self.options = options

    def _arguments(self):
        yield from ("--no-analytics", "--http-addr", f"{HOST}:{self.port}", "--log-level", "WARN")
        yield from ("--master-key", self.key) if self.key else ()
        yield from self.options


class PostgresServer(Server):
    """It makes its own folder: root may not run it, and other users cannot enter pytest's."""

    program = "postgres"
    password = "a-password-for-tests"

    def __init__(self):
        self._programs = Path(find_program(self.program)).resolve().parent
        self._temporary = tempfile.TemporaryDirectory(prefix="postgres-")
        super().__init__(self._temporary.name)
        if os.geteuid() == 0:
            self.user = "nobody"
            shutil.chown(self.folder, self.user)
        (self.folder / "password").write_text(self.password)
        (self.folder / "password").chmod(0o644)
        subprocess.run(
            [
                *(self._programs / "initdb", "--pgdata=data", "--username=scrapix", "--no-sync"),
                *("--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale"),
            ],
            cwd=self.folder,
            user=self.user,
            check=True,
            stdout=subprocess.DEVNULL,
        )

    @property
    def url(self):
        return f"postgresql://scrapix:{self.password}@{HOST}:{self.port}/postgres"

    def __exit__(self, *_):
        # A killed server would leave its shared memory allocated.
        self.stop()
        self._temporary.cleanup()

    def _arguments(self):
        return ["-D", "data", "-h", HOST, "-p", self.port, "-k", "", "-F"]

    def _is_ready(self):
        command = [self._programs / "pg_isready", "-q", "-h", HOST, "-p", str(self.port)]
        return subprocess.run(command).returncode == 0


class S3Server(Server):
    access_key = "test-access-key"
    secret_key = "test-secret-key"

    @property
    def env(self):
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def client(self):
        import boto3

        return boto3.Session(self.access_key, self.secret_key, region_name="us-east-1").client(
            "s3", endpoint_url=self.url
        )

    def make_bucket(self, name=None):
        """Make a bucket, by default with a new name, and return the name."""
        name = name or f"test-{secrets.token_hex(6)}"
        with closing(self.client()) as client:
            client.create_bucket(Bucket=name)
        return name


class SeaweedServer(S3Server):
    """The Compose service's own entrypoint. Only its address, ports and folder are changed."""

    program = "weed"
    health_path = "/healthz"
    PORTS = ("8333", "8888", "9333", "9340")

    def __init__(self, folder):
        import yaml

        super().__init__(folder)
        self._programs, self.executable = Path(self.executable).parent, "sh"
        self._ports = self.free_ports()
        self.port = self._ports["8333"]
        compose = (Path(__file__).parents[2] / "docker-compose.yml").read_text()
        self._script = yaml.safe_load(compose)["services"]["seaweedfs"]["entrypoint"][-1]

    @classmethod
    def free_ports(cls):
        """One in place of each of PORTS. Each has a gRPC port 10,000 above it."""
        found = set()
        while len(found) < len(cls.PORTS):
            port = 12_000 + secrets.randbelow(10_000)
            with suppress(OSError), socket.create_server((HOST, port)):
                socket.create_server((HOST, port + 10_000)).close()
                found.add(port)
        return dict(zip(cls.PORTS, found, strict=True))

    def _arguments(self):
        script = self._script.replace("0.0.0.0", HOST).replace("/data", ".")
        return ["-c", re.sub(r"\b\d{4}\b", lambda it: str(self._ports.get(it[0], it[0])), script)]

    def _environment(self):
        return {
            "PATH": f"{self._programs}{os.pathsep}{os.defpath}",
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "WEED_JWT_FILER_SIGNING_KEY": "a-signing-key-for-tests",
        }

    def _is_ready(self):
        if not super()._is_ready():
            return False
        filer = http.client.HTTPConnection(HOST, self._ports["8888"], timeout=2)
        with closing(filer):
            filer.request("GET", "/buckets/scrapix/")
            return filer.getresponse().status == 200


class MinioServer(S3Server):
    program = "minio"
    health_path = "/minio/health/cluster"

    def _arguments(self):
        return ["server", "--quiet", "--address", f"{HOST}:{self.port}", self.folder / "data"]

    def _environment(self):
        return {
            "MINIO_ROOT_USER": self.access_key,
            "MINIO_ROOT_PASSWORD": self.secret_key,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }


class NginxServer(Server):
    """Serves the folder `root`. `directives` go in its `server` block."""

    program = "nginx"

    def __init__(self, folder, root, *, directives=""):
        super().__init__(folder)
        self.root = Path(root).absolute()
        self.directives = directives
        self.access_log = self.folder / "access.log"
        """A line for each request: status, method and path."""

    def _arguments(self):
        # As root, workers would become `nobody`, who cannot read a private temporary folder.
        user = f"user {getpass.getuser()};" if os.geteuid() == 0 else ""
        uses = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        config = self.folder / "nginx.conf"
        config.write_text(f"""
            {user} daemon off; pid nginx.pid; error_log stderr;
            events {{ worker_connections 1000; }}
            http {{
                types {{
                    text/html html htm; text/plain txt; text/markdown md; text/css css;
                    text/javascript js; application/json json; application/xml xml;
                    application/pdf pdf; application/gzip gz; image/png png; image/svg+xml svg;
                }}
                default_type application/octet-stream;
                {" ".join(f"{use}_temp_path {use};" for use in uses)}
                log_format plain '$status $request_method $request_uri';
                access_log access.log plain;
                server {{ listen {HOST}:{self.port}; root "{self.root}"; {self.directives} }}
            }}
        """)
        return ["-p", self.folder, "-c", config, "-e", "stderr"]

    def _is_ready(self):
        # A bare connection leaves no line in the access log.
        socket.create_connection((HOST, self.port), timeout=2).close()
        return True
