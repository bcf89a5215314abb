/* Responses read the same whole, in pieces and with their bodies spliced past the reader. */
#include "http_transcript.h"

void fuzz_one(struct cursor input)
{
	http_require_pieces_equal_whole((struct http_reading){ .kind = HTTP_RESPONSES }, input);
	http_require_pieces_equal_whole(
		(struct http_reading){ .kind = HTTP_RESPONSES, .no_body = true }, input);
}
