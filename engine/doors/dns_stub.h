/* Answers every name with a synthetic address, and forwards nothing. */
#pragma once

#include "doors/conn.h"

/* Answers the datagrams that wait on the socket. */
void dns_stub_serve_udp(struct doors *doors, int fd);
enum step stage_dns_stub(struct conn *conn);
