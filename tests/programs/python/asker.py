"""Asks a server in another thread, which is slow to answer."""

import socket
import threading
import time


def answer(listener):
    client, _ = listener.accept()
    client.recv(100)
    time.sleep(0.2)
    client.send(b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n")


def ask(address):
    with socket.create_connection(address) as server:
        server.send(b"GET / HTTP/1.0\r\n\r\n")
        server.recv(100)


def spin():
    end = time.thread_time() + 0.2
    while time.thread_time() < end:
        pass


server_socket = socket.create_server(("127.0.0.1", 0))
threading.Thread(target=answer, args=(server_socket,)).start()
ask(server_socket.getsockname())
spin()
