#include "learn/draft_plan.h"

#include <stdio.h>
#include <stdlib.h>

static bool is_usual(uint16_t port)
{
	return port == 80 || port == 443;
}

bool place_is_held_back(const struct place *place)
{
	return place->opened > 0 && place->host->floor.level == FLOOR_ALWAYS;
}

static bool is_allowed(const struct place *place)
{
	return place->opened > 0 && !place_is_held_back(place);
}

static int compare_rules(const struct place *a, const struct place *b)
{
	const int keys[] = {
		is_allowed(b) - is_allowed(a),
		strcmp(a->parent ? a->parent : a->host->text,
		       b->parent ? b->parent : b->host->text),
		(a->parent != NULL) - (b->parent != NULL),
		a->rule_port - b->rule_port,
	};

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (keys[i] != 0)
			return keys[i];
	return 0;
}

bool place_same_rule(const struct place *a, const struct place *b)
{
	return compare_rules(a, b) == 0;
}

static int compare_places(const void *left, const void *right)
{
	const struct place *a = *(struct place *const *)left, *b = *(struct place *const *)right;
	const int by_rule = compare_rules(a, b), by_host = strcmp(a->host->text, b->host->text);

	if (by_rule != 0)
		return by_rule;
	return by_host != 0 ? by_host : a->port - b->port;
}

static void sort(struct draft_plan *plan)
{
	qsort(plan->places, plan->count, sizeof(struct place *), compare_places);
}

void place_format_rule(const struct place *place, char out[RULE_TEXT_SIZE])
{
	const bool brackets = place->host->is_ipv6 && place->rule_port != 0;
	char port[8] = "";

	if (place->rule_port != 0 || !place->host->valid)
		(void)snprintf(port, sizeof port, ":%u", place->rule_port);
	(void)snprintf(out, RULE_TEXT_SIZE, "%s%s%s%s%s", place->parent ? "*." : "",
		       brackets ? "[" : "", place->parent ? place->parent : place->host->text,
		       brackets ? "]" : "", port);
}

static uint16_t choose_rule_port(const struct place *place, const struct learn_options *options)
{
	/* A deny rule for an address would catch names too, so its rule is narrowed instead. */
	const bool narrowed = place->host->is_address && place->host->usual_port_unreached;

	if (!is_allowed(place) || options->ports || !is_usual(place->port) || place->mismatch ||
	    narrowed)
		return place->port;
	return 0;
}

/* The probe finds lists of suffixes, such as "*.compute.example", where each child is one. */
static const char *foldable_parent(const struct place *place, const struct learn_options *options)
{
	const char *dot = strchr(place->host->text, '.');
	char probe[HOST_TEXT_SIZE];
	struct host parent;
	struct why why;

	if (place->host->is_address || !dot ||
	    host_parse(cursor_of_text(dot + 1), &why, &parent) != ERR_NONE)
		return NULL;
	(void)snprintf(probe, sizeof probe, "_%s", dot);
	if (!strchr(dot + 1, '.') || options->is_public_suffix(options->context, dot + 1) ||
	    options->is_public_suffix(options->context, probe) ||
	    options->is_public_suffix(options->context, place->host->text))
		return NULL;
	return dot + 1;
}

/* Folds all that could be, then undoes each group that is too small. */
static void fold(struct draft_plan *plan, const struct learn_options *options)
{
	struct place **places = plan->places;

	for (size_t i = 0; i < plan->count; i++)
		if (is_allowed(places[i]))
			places[i]->parent = foldable_parent(places[i], options);
	sort(plan);
	for (size_t start = 0, end; start < plan->count; start = end) {
		size_t hosts = 1;

		for (end = start + 1;
		     end < plan->count && place_same_rule(places[start], places[end]); end++)
			hosts += places[end]->host != places[end - 1]->host;
		for (size_t i = start; i < end && hosts < DRAFT_FOLD_AT; i++)
			places[i]->parent = NULL;
	}
}

static MUST_USE err_t gather_rules(struct draft_plan *plan, struct arena *arena)
{
	char text[RULE_TEXT_SIZE];
	struct rule *rule;
	struct why why;

	for (size_t i = 0; i < plan->allowed_count; i++) {
		place_format_rule(plan->places[i], text);
		TRY(rule_parse(cursor_of_text(text), arena, &why, &rule));
		TRY(rule_set_add(&plan->allowed, rule));
	}
	return ERR_NONE;
}

err_t draft_plan_init(struct draft_plan *plan, struct learner *learner,
		      const struct learn_options *options)
{
	*plan = (struct draft_plan){ .count = learner->places.count };
	plan->places = calloc(plan->count + 1, sizeof(struct place *));
	if (!plan->places)
		return ERR_MEMORY;
	for (size_t i = 0; i < plan->count; i++) {
		struct place *place = learner->places.entries[i].value;

		plan->places[i] = place;
		plan->allowed_count += is_allowed(place);
		place->host->usual_port_unreached |= place->opened == 0 && is_usual(place->port);
	}
	for (size_t i = 0; i < plan->count; i++)
		plan->places[i]->rule_port = choose_rule_port(plan->places[i], options);
	/* A wildcard could allow a denied host that is no longer known. */
	if (options->is_public_suffix && learner->left_out_unreached == 0)
		fold(plan, options);
	sort(plan);
	return gather_rules(plan, &learner->arena);
}

void draft_plan_fini(struct draft_plan *plan)
{
	free(plan->places);
	rule_set_fini(&plan->allowed);
}

bool draft_plan_covers(const struct draft_plan *plan, const struct place *place)
{
	const struct pattern pattern = { .kind = PATTERN_NAME,
					 .name = cursor_of_text(place->host->text) };
	const struct rule_match match = rule_set_match(&plan->allowed, &pattern, place->port);

	return place->host->valid &&
	       (match.with_port || (match.without_port && is_usual(place->port)));
}
