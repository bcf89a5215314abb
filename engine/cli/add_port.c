#include "cli/add_port.h"

#include "base/say.h"
#include "cli/answer.h"
#include "control/client.h"

int add_port(const struct arguments *arguments, enum port_way way)
{
	AUTO_BUF struct buf body = { 0 };
	AUTO_BUF struct buf reply = { 0 };
	struct port_pair pair;
	unsigned status = 0;
	struct why why;

	if (port_pair_parse(way, cursor_of_text(arguments->operands[1]), &why, &pair) != ERR_NONE)
		return say_why(&why, EXIT_USAGE);
	buf_addf(&body, "{\"port\":%u,\"host_port\":%u}", port_pair_job(way, pair),
		 port_pair_host(way, pair));

	const struct control_request request = { arguments->operands[0], "POST",
						 way == PORT_FORWARD ? "/v1/forward"
								     : "/v1/publish",
						 buf_view(&body) };
	const err_t err =
		body.failed ? FAIL_MEMORY(&why) : control_call(&request, &why, &status, &reply);

	return err == ERR_NONE ? 0 : say_why(&why, answer_exit_code(err, status));
}
