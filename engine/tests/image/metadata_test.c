#include "image/metadata.h"

#include <criterion/criterion.h>

#define DIGEST "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OBJECT(type, rest) "{'mediaType':'" type "','digest':'" DIGEST "'," rest "}"
#define CONFIG "'config':" OBJECT("application/vnd.oci.image.config.v1+json", "'size':1")
#define LAYER(rest) OBJECT("application/vnd.oci.image.layer.v1.tar+zstd", rest)
#define MANIFEST(rest) "{'schemaVersion':2," CONFIG ",'layers':[" LAYER("'size':2") "]" rest "}"
#define WITH_LAYER(rest) "{'schemaVersion':2," CONFIG ",'layers':[" LAYER(rest) "]}"
#define INDEX(entries) "{'schemaVersion':2,'manifests':[" entries "]}"
#define FOR(size, os, variant)                                                                 \
	OBJECT(TYPE_OCI_MANIFEST,                                                              \
	       "'size':" size ",'platform':{'os':'" os "','architecture':'" IMAGE_ARCHITECTURE \
	       "','variant':'" variant "'}")

/* The texts here have ' for ". */
static struct cursor json(const char *text, struct buf *store)
{
	for (; *text; text++)
		buf_add_u8(store, *text == '\'' ? '"' : (uint8_t)*text);
	return buf_view(store);
}

static err_t read_manifest(const char *text, struct manifest *out)
{
	AUTO_BUF struct buf store = { 0 };
	struct why why;

	return manifest_read(json(text, &store), NULL, &why, out);
}

Test(manifest, is_read_whole_or_not_at_all)
{
	AUTO_BUF struct buf store = { 0 };
	const struct cursor whole = json(MANIFEST(""), &store);
	struct manifest manifest;
	struct why why;

	for (size_t len = 0; len < whole.left; len++)
		cr_expect_eq(manifest_read(cursor_of(whole.at, len), NULL, &why, &manifest),
			     ERR_SYNTAX);
	cr_assert_eq(manifest_read(whole, NULL, &why, &manifest), ERR_NONE);
	cr_expect(!manifest.is_index && manifest.layer_count == 1 && manifest.layers[0].bytes == 2);
}

Test(manifest, none_is_taken_that_another_reader_could_read_differently)
{
	static const char *const rows[] = {
		MANIFEST(",'layers':[" LAYER("'size':3") "]"),
		MANIFEST(",'manifests':[" FOR("1", "linux", "") "]"),
		MANIFEST(",'mediaType':'" TYPE_OCI_INDEX "'"),
		MANIFEST(",'a':'\\u0000'"),
		MANIFEST("") "{}",
		WITH_LAYER("'size':2,'digest':'" DIGEST "'"),
		WITH_LAYER("'size':-1"),
		WITH_LAYER("'size':1.5"),
		WITH_LAYER("'size':1e30"),
		WITH_LAYER("'size':'1'"),
		"{'schemaVersion':1,'fsLayers':[]}",
		INDEX("{'mediaType':'" TYPE_OCI_MANIFEST "','digest':'sha256:../../a','size':1}"),
	};
	struct manifest manifest;

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		cr_expect_neq(read_manifest(rows[i], &manifest), ERR_NONE, "%s", rows[i]);
}

Test(manifest, layers_are_counted)
{
	for (size_t count = IMAGE_MAX_LAYERS; count <= IMAGE_MAX_LAYERS + 1; count++) {
		AUTO_BUF struct buf text = { 0 };
		struct manifest manifest;

		buf_add_text(&text, "{'schemaVersion':2," CONFIG ",'layers':[");
		for (size_t i = 1; i <= count; i++)
			buf_addf(&text, LAYER("'size':1") "%s", i < count ? "," : "]}");
		cr_expect_eq(read_manifest(buf_text(&text), &manifest),
			     count > IMAGE_MAX_LAYERS ? ERR_LIMIT : ERR_NONE);
	}
}

Test(manifest, an_index_gives_its_first_entry_that_runs_here)
{
	struct manifest manifest;

	cr_assert_eq(
		read_manifest(
			INDEX(OBJECT("text/plain", "'size':1") "," FOR("2", "unknown", "") "," FOR(
				"3", "linux", "v99") "," FOR("4", "linux",
							     IMAGE_VARIANT) "," FOR("5", "linux",
										    "")),
			&manifest),
		ERR_NONE);
	cr_expect(manifest.is_index && manifest.chosen.bytes == 4);
	cr_expect_eq(read_manifest(INDEX(FOR("1", "windows", "")), &manifest), ERR_REFUSED);
}

Test(token, cannot_add_a_header)
{
	static const char *const rows[][2] = {
		{ "{'token':'a.b','access_token':'c'}", "a.b" },
		{ "{'token':'','access_token':'c'}", "c" },
		{ "{'token':'a\\r\\nHost: b'}", "" },
		{ "{'token':7}", "" },
		{ "[]", "" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf store = { 0 };
		AUTO_BUF struct buf token = { 0 };
		struct why why;

		cr_expect_eq(token_read(json(rows[i][0], &store), &why, &token),
			     *rows[i][1] ? ERR_NONE : ERR_SYNTAX);
		cr_expect_str_eq(buf_text(&token), rows[i][1]);
	}
}
