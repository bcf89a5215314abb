/* Answers every name with a synthetic address. It forwards nothing, but may ask the signer. */
#pragma once

#include "doors/conn.h"
#include "record/lookups.h"

void dns_stub_serve_udp(struct doors *doors, int fd);
enum step stage_dns_stub(struct conn *conn);
/* Answers all the questions that waited for it. */
void dns_stub_take_finding(struct doors *doors, const struct finding *finding);
/* For a connection that closes while its question waits. */
void dns_stub_forget(struct conn *conn);
