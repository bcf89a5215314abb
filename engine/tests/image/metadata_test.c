#include "image/metadata.h"
#include "tests/support/exact.h"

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

#define OTHER "sha256:ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"
#define TYPED(type) "{'schemaVersion':2," CONFIG ",'layers':[" OBJECT(type, "'size':2") "]}"
#define OCI_LAYER "application/vnd.oci.image.layer.v1.tar"
#define DOCKER_LAYER "application/vnd.docker.image.rootfs.diff.tar"
#define LABELLED(digest, size, key, label)                                        \
	"{'mediaType':'" TYPE_DOCKER_INDEX "','digest':'" digest "','size':" size \
	",'annotations':{'" key "':'" label "'}}"
#define TAGGED(digest, size, tag) LABELLED(digest, size, "org.opencontainers.image.ref.name", tag)

static struct why cause;

static const struct reference *wanted_image(void)
{
	static struct reference name;

	cr_assert_eq(reference_parse("a.test/b:1", &cause, &name), ERR_NONE);
	return &name;
}

/* What `read` adds to its last argument, or the cause of its failure. */
static void expect_rows(err_t (*read)(struct cursor, struct buf *), const char *const rows[][2],
			size_t count)
{
	for (size_t i = 0; i < count; i++) {
		AUTO_BUF struct buf store = { 0 }, out = { 0 };
		const err_t err = read(json(rows[i][0], &store), &out);

		expect_text(rows[i][0], err ? cause.text : buf_text(&out), rows[i][1]);
	}
}

static err_t describe_manifest(struct cursor text, struct buf *out)
{
	struct manifest manifest;

	TRY(manifest_read(text, wanted_image(), &cause, &manifest));

	const struct descriptor *first = manifest.is_index ? &manifest.chosen : manifest.layers;

	buf_addf(out, "%.9s %u", first->digest, (unsigned)first->bytes);
	if (!manifest.is_index)
		buf_addf(out, " under %.9s %u", manifest.config.digest,
			 (unsigned)manifest.config.bytes);
	return ERR_NONE;
}

Test(manifest, each_type_is_known_or_named_in_the_refusal)
{
	static const char taken[] = "sha256:01 2 under sha256:01 1";
	static const char *const rows[][2] = {
		{ TYPED(OCI_LAYER), taken },
		{ TYPED(OCI_LAYER "+gzip"), taken },
		{ TYPED(DOCKER_LAYER), taken },
		{ TYPED(DOCKER_LAYER ".gzip"), taken },
		{ TYPED(DOCKER_LAYER ".zstd"), taken },
		{ MANIFEST(",'mediaType':'" TYPE_DOCKER_MANIFEST "'"), taken },
		{ TYPED(OCI_LAYER ".gzip"),
		  "layers of type \"" OCI_LAYER ".gzip\" are not supported" },
		{ TYPED(DOCKER_LAYER "x"),
		  "layers of type \"" DOCKER_LAYER "x\" are not supported" },
		{ TYPED(""), "layers of type \"\" are not supported" },
		{ "{'schemaVersion':2,'config':{'mediaType':1}}",
		  "it is no container image, but \"(malformed)\"" },
		{ "{'schemaVersion':2,'config':" OBJECT(
			  "application/vnd.docker.container.image.v1+json", "'size':1") "}",
		  "the manifest lists no layers" },
		{ "{'schemaVersion':2," CONFIG ",'layers':{'a':1}}",
		  "the manifest lists no layers" },
		{ "{'schemaVersion':2,'config':" OBJECT("application/vnd.oci.image.config.v1+json",
							"'a':1") "}",
		  "the manifest gives no size for " DIGEST },
		{ WITH_LAYER("'size':9007199254740991"), "sha256:01 4294967295 under sha256:01 1" },
		{ WITH_LAYER("'size':9007199254740992"), "the manifest gives no size for " DIGEST },
		{ "{'schemaVersion':3}", "the manifest is not of schema version 2" },
		{ "{}", "the manifest is not of schema version 2" },
	};

	expect_rows(describe_manifest, rows, COUNT_OF(rows));
}

Test(manifest, a_name_picks_among_the_images_of_an_index)
{
	static const char mixed[] = "it is not plainly either a manifest or an index";
	static const char *const rows[][2] = {
		{ INDEX(TAGGED(DIGEST, "1", "2") "," TAGGED(OTHER, "2", "1")), "sha256:ff 2" },
		{ INDEX(TAGGED(DIGEST, "1", "a.test/c:1") "," LABELLED(
			  OTHER, "2", "io.containerd.image.name", "A.test/b:1")),
		  "sha256:ff 2" },
		{ INDEX(TAGGED(DIGEST, "1", "2") "," TAGGED(DIGEST, "2", "3")), "sha256:01 1" },
		{ INDEX(TAGGED(DIGEST, "1", "2") "," TAGGED(OTHER, "2", "")), "sha256:01 1" },
		{ INDEX(TAGGED(DIGEST, "1", "2") "," TAGGED(OTHER, "2", "3") "," TAGGED(OTHER, "3",
											"")),
		  "it holds several images; pick one with --name: 2, 3" },
		{ INDEX(FOR("1", "windows", "") "," OBJECT("a", "'size':1") "," FOR("1", "linux",
										    "v99")),
		  "there is no image for linux/" IMAGE_ARCHITECTURE
		  ", only for windows/" IMAGE_ARCHITECTURE ", linux/" IMAGE_ARCHITECTURE "/v99" },
		{ INDEX(FOR("7", "linux", "")), "sha256:01 7" },
		{ "{'schemaVersion':2,'mediaType':'" TYPE_OCI_INDEX "','manifests':[]}",
		  "there is no image for linux/" IMAGE_ARCHITECTURE },
		{ "{'schemaVersion':2,'mediaType':'" TYPE_OCI_MANIFEST "','manifests':[]}", mixed },
		{ "{'schemaVersion':2,'layers':[],'manifests':[]}", mixed },
		{ "{'schemaVersion':2,'config':{},'manifests':[]}", mixed },
	};

	expect_rows(describe_manifest, rows, COUNT_OF(rows));
}

static void add_items(const struct strings *list, struct buf *out)
{
	for (size_t i = 0; i < list->count; i++)
		buf_addf(out, "%.9s|", list->items[i]);
}

static err_t describe_config(struct cursor text, struct buf *out)
{
	AUTO_IMAGE_CONFIG struct image_config config = { 0 };

	TRY(image_config_read(text, &cause, &config));
	add_items(&config.variables, out);
	add_items(&config.layers, out);
	return ERR_NONE;
}

#define IMAGE(variables, layers)                                                           \
	"{'os':'linux','architecture':'" IMAGE_ARCHITECTURE "','config':{'Env':" variables \
	"},'rootfs':{'diff_ids':" layers "}}"
#define ONE_LAYER "['" DIGEST "']"

Test(manifest, a_configuration_gives_its_variables_and_layers)
{
	static const char *const rows[][2] = {
		{ IMAGE("['none','A=1','=2','B=','']", "['" DIGEST "','" OTHER "']"),
		  "A=1|B=|sha256:01|sha256:ff|" },
		{ IMAGE("null", ONE_LAYER), "sha256:01|" },
		{ IMAGE("'A=1'", ONE_LAYER), "the image's Env is no list" },
		{ IMAGE("[1]", ONE_LAYER), "the image's Env holds more than text" },
		{ IMAGE("[]", "{}"), "the image's diff_ids is no list" },
		{ IMAGE("[]", "[]"), "an image must have 1 to 256 layers" },
		{ IMAGE("[]", "['sha256:0']"), "the image's diff_ids are no SHA-256 digests" },
		{ "{'os':'linux','architecture':'mips'}",
		  "the image is for linux/mips, and this is linux/" IMAGE_ARCHITECTURE },
		{ "{'os':'linux','architecture':'" IMAGE_ARCHITECTURE "'}",
		  "an image must have 1 to 256 layers" },
	};

	expect_rows(describe_config, rows, COUNT_OF(rows));
}

static err_t read_padded(err_t (*read)(struct cursor, struct buf *), const char *head,
			 const char *filler, size_t count, const char *tail)
{
	AUTO_BUF struct buf text = { 0 }, store = { 0 }, out = { 0 };

	buf_add_text(&text, head);
	add_repeated(&text, filler, count);
	buf_add_text(&text, tail);
	return read(json(buf_text(&text), &store), &out);
}

static err_t describe_token(struct cursor text, struct buf *out)
{
	return token_read(text, &cause, out);
}

Test(manifest, each_size_may_reach_its_limit_and_no_more)
{
	static const char layers[] = "{'os':'linux','architecture':'" IMAGE_ARCHITECTURE
				     "','rootfs':{'diff_ids':['" DIGEST "'";

	for (size_t over = 0; over < 2; over++) {
		const err_t wanted = over ? ERR_LIMIT : ERR_NONE;

		CHECK(read_padded(describe_manifest, MANIFEST(""), " ",
				  (4 << 20) - strlen(MANIFEST("")) + over, "") == wanted);
		expect_true(!over || !strcmp(cause.text, "the manifest is larger than 4 MiB"),
			    cause.text);
		CHECK(read_padded(describe_config, layers, ",'" DIGEST "'", 255 + over, "]}}") ==
		      wanted);
		CHECK(read_padded(describe_config,
				  "{'os':'linux','architecture':'" IMAGE_ARCHITECTURE
				  "','rootfs':{'diff_ids':" ONE_LAYER "},'config':{'Env':['a','",
				  "=", (128 << 10) - 3 + over, "']}}") == wanted);
		expect_true(!over || strstr(cause.text, "more than 128 KiB"), cause.text);
		CHECK(read_padded(describe_token, "{'token':'", "a", (16 << 10) + over, "'}") ==
		      (over ? ERR_SYNTAX : ERR_NONE));
	}
}

static err_t describe_saved(struct cursor text, struct buf *out)
{
	AUTO_STRINGS struct strings paths = { 0 };

	TRY(saved_manifest_read(text, wanted_image(), &cause, &paths));
	add_items(&paths, out);
	return ERR_NONE;
}

Test(manifest, a_name_picks_among_the_images_that_docker_saved)
{
	static const char *const rows[][2] = {
		{ "[{'Config':'c','Layers':['1','2']}]", "c|1|2|" },
		{ "[{'RepoTags':['x']},{'Config':'c','RepoTags':[1,'y','a.test/b:1']},{}]", "c|" },
		{ "[{'RepoTags':['x','y']},{'RepoTags':['z']}]",
		  "it holds several images; pick one with --name: x, y, z" },
		{ "[{'Layers':1}]", "the image's Layers is no list" },
		{ "[]", "manifest.json lists no image" },
	};

	expect_rows(describe_saved, rows, COUNT_OF(rows));
}

static err_t describe_error(struct cursor text, struct buf *out)
{
	registry_error_read(text, out);
	return ERR_NONE;
}

Test(manifest, a_registrys_error_gives_its_first_message)
{
	static const char *const rows[][2] = {
		{ "{'errors':[{'message':'denied'},{'message':'too'}]}", "denied" },
		{ "{'errors':[]}", "" },
		{ "<html>", "" },
	};

	expect_rows(describe_error, rows, COUNT_OF(rows));
}

Test(manifest, each_reader_names_a_text_that_is_no_json)
{
	err_t (*const readers[])(struct cursor, struct buf *) = { describe_manifest,
								  describe_config, describe_saved,
								  describe_token };
	static const char *const names[] = { "the manifest is ", "configuration is ",
					     "manifest.json is ", "server's reply is " };

	for (size_t i = 0; i < COUNT_OF(readers); i++) {
		CHECK(read_padded(readers[i], "{", "", 0, "") == ERR_SYNTAX);
		expect_part("{", cause.text, names[i]);
	}
}

Test(token, cannot_add_a_header)
{
	static const char *const rows[][2] = {
		{ "{'token':'a.b','access_token':'c'}", "a.b" },
		{ "{'token':'','access_token':'c'}", "c" },
		{ "{'token':'a\\r\\nHost: b'}", "" },
		{ "{'token':'!~'}", "!~" },
		{ "{'token':'a b'}", "" },
		{ "{'token':'a\\u007f'}", "" },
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
