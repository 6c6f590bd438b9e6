"""A DNS server on loopback that answers for any name as a headless Service does: with every replica's address."""

import asyncio
import socket
import struct
from contextlib import asynccontextmanager, closing

HEADER_BYTES = 12
TYPE_A = b"\x00\x01"
# A pointer to the question's name, type A, class IN, no time to live, and four bytes of address.
RECORD = struct.pack("!HHHIH", 0xC000 + HEADER_BYTES, 1, 1, 0, 4)


@asynccontextmanager
async def name_server(hosts):
    """Gives its own address. `hosts` may change while it runs."""

    class Answers(asyncio.DatagramProtocol):
        def datagram_received(self, query, caller):
            question = query[HEADER_BYTES : query.index(0, HEADER_BYTES) + 5]
            records = [RECORD + socket.inet_aton(host) for host in hosts if question[-4:-2] == TYPE_A]
            header = query[:2] + struct.pack("!HHHHH", 0x8580, 1, len(records), 0, 0)
            transport.sendto(b"".join([header, question, *records]), caller)

    transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(Answers, local_addr=("127.0.0.1", 0))
    with closing(transport):
        yield "{}:{}".format(*transport.get_extra_info("sockname"))
