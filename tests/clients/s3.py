"""A real S3 server on loopback, behind a relay that sees each request."""

import json
import os
import re
import socket
import subprocess
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from harness import INSTALLED

WEED = INSTALLED / "seaweedfs/bin/weed"
HOST = "127.0.0.1"
BUCKET = "chats"
PATIENCE = 90
PORTS = [f"-{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
REQUEST = re.compile(rb"(GET|PUT|POST|DELETE|HEAD) /")


def free_ports() -> Iterator[int]:
    """Below those that the system gives to other sockets, which could take one while the server is down."""
    for port in range(10_000 + os.getpid() % 1000 * 20, 32_768):
        with suppress(OSError):
            socket.create_server((HOST, port)).close()
            yield port


class Server:
    def __init__(self, folder: Path, env: dict[str, str]) -> None:
        self.folder, self.own_env = folder, env
        self.requests: list[str] = []
        self.on_request: Callable[[], None] = lambda: None
        self.process: subprocess.Popen[bytes] | None = None
        self.listener = socket.create_server((HOST, 0))
        self.ports = dict(zip(PORTS, free_ports(), strict=False))
        self.env = {
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "only-for-this-test",
            "AWS_ENDPOINT_URL": f"http://{HOST}:{self.listener.getsockname()[1]}",
        }
        keys = {"accessKey": self.env["AWS_ACCESS_KEY_ID"], "secretKey": self.env["AWS_SECRET_ACCESS_KEY"]}
        folder.mkdir()
        (folder / "s3.json").write_text(
            json.dumps({"identities": [{"name": "test", "credentials": [keys], "actions": ["Admin"]}]})
        )
        threading.Thread(target=self.accept, daemon=True).start()

    def start(self) -> None:
        """Returns when it takes an object into the bucket."""
        options = [
            f"-dir={self.folder}",
            f"-ip={HOST}",
            f"-ip.bind={HOST}",
            "-master.telemetry=false",
            "-volume.max=20",
        ]
        options += [
            "-master.volumeSizeLimitMB=64",
            "-s3",
            f"-s3.config={self.folder / 's3.json'}",
            "-s3.port.iceberg=0",
        ]
        options += [f"{name}={port}" for name, port in self.ports.items()]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [WEED, "server", *options], cwd=self.folder, env=self.own_env, stdout=log, stderr=log
            )
        probe = f"http://{HOST}:{self.ports['-filer.port']}/buckets/{BUCKET}/ready"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline and self.process.poll() is None:
            with suppress(OSError):
                direct.open(urllib.request.Request(probe, b"ready" * 1000, method="PUT"), timeout=PATIENCE).close()
                socket.create_connection((HOST, self.ports["-s3.port"])).close()
                return
            time.sleep(0.2)
        raise AssertionError(f"SeaweedFS did not start:\n{(self.folder / 'log').read_text()[-2000:]}")

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def close(self) -> None:
        self.kill()
        self.listener.close()

    def accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self.relay, args=[self.listener.accept()[0]], daemon=True).start()

    def relay(self, client: socket.socket) -> None:
        with client, suppress(OSError), socket.create_connection((HOST, self.ports["-s3.port"])) as server:
            threading.Thread(target=self.pump, args=[server, client], daemon=True).start()
            self.pump(client, server)

    def pump(self, source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            while data := source.recv(1 << 16):
                if request := REQUEST.match(data):
                    self.requests.append(request[1].decode())
                    self.on_request()
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
