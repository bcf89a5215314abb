/*
 * How the preloaded allocator asks the tracer whether to fail: it closes one of these impossible
 * descriptors, which every filter lets it try. The answer ENOMEM means "fail".
 */
#pragma once

enum { MARKER_OWN_ALLOCATION = -7001, MARKER_LIBRARY_ALLOCATION = -7002 };
