#include "changes/names.h"

#include "base/files.h"
#include "base/text.h"

/* Patterns are in lower case, may hold one "*", and match the end of a path. */
static const char *const hidden_credentials[] = {
	".env*",
	".netrc",
	".npmrc",
	".yarnrc",
	".pypirc",
	".ssh",
	".aws",
	".azure",
	".gnupg",
	".kube",
	".pgpass",
	".my.cnf",
	".htpasswd",
	".s3cfg",
	".boto",
	".dockercfg",
	".git-credentials",
	".gitcookies",
	".vault-token",
	".terraformrc",
	".password-store",
	".credentials.json",
	".dev.vars",
	".secrets",
};

static const char *const credential_endings[] = {
	".env", ".pem", ".key", ".p12", ".pfx", ".jks", ".keystore", ".ppk", ".kdbx", ".tfstate",
};

static const char *const other_credentials[] = {
	"_netrc",
	"id_rsa",
	"id_dsa",
	"id_ecdsa",
	"id_ecdsa_sk",
	"id_ed25519",
	"id_ed25519_sk",
	"kubeconfig",
	"credentials.json",
	"credentials.tfrc.json",
	"terraform.tfstate.backup",
	".docker/config.json",
	"containers/auth.json",
	".cargo/credentials",
	".cargo/credentials.toml",
	".gem/credentials",
	".codex/auth.json",
	".config/gcloud",
	".config/gh",
};

static const char *const login_holders[] = {
	".yarnrc.yml", "bunfig.toml",        ".bunfig.toml", ".condarc",
	"pip.conf",    ".cargo/config.toml", "config",
};

/* The ends of keys. */
static const char *const login_keys[] = { "token", "password", "authident", "_auth",
					  "extraheader" };

static const char *const example_words[] = { "example", "sample", "template", "tmpl", "dist" };

static const char *const certificate_bundles[] = {
	"cacert.pem", "cacerts.pem",   "cert.pem",
	"roots.pem",  "ca-bundle.pem", "ca-certificates.pem",
};

/* Each list is patterns with spaces between. A folder covers all beneath it. */
static const struct {
	const char *kind, *patterns;
} sensitive[] = {
	{ "CI or repository automation",
	  ".github .gitlab .gitlab-ci* .gitea .forgejo .circleci .buildkite .woodpecker* .drone.* "
	  ".travis.yml .cirrus.* .semaphore .teamcity .tekton jenkinsfile* azure-pipelines* "
	  ".azure-pipelines bitbucket-pipelines.yml appveyor.yml .appveyor.yml cloudbuild.yaml "
	  "cloudbuild.yml buildspec.yml action.yml action.yaml codeowners" },
	{ "a git attribute, ignore or module file",
	  ".gitattributes .gitignore .gitmodules .gitconfig .lfsconfig gitmod~* gitatt~* "
	  "gitign~*" },
	{ "a hook manager's file",
	  ".husky .huskyrc* husky.config.* .githooks .git-hooks .pre-commit-config.* "
	  ".pre-commit-hooks.* lefthook.* lefthook-local.* .lefthook* .overcommit.yml "
	  ".lintstagedrc* lint-staged.config.* .simple-git-hooks.*" },
	{ "run by the shell on entering the folder", ".envrc* .direnv .mise" },
	{ "a dev-container or editor task file",
	  ".devcontainer .devcontainer.json .gitpod.* .vscode *.code-workspace .idea .run .zed "
	  ".fleet .helix .exrc .vimrc .nvimrc .nvim.lua .dir-locals.el *.sublime-project" },
	{ "an agent's settings or instructions",
	  ".claude .claude.json claude.md claude.local.md agents.md agents.override.md agent.md "
	  ".agents .codex .gemini gemini.md .qwen qwen.md .cursor .cursorrules .cursorignore "
	  ".windsurf .windsurfrules .clinerules .roo .roomodes .continue .aider* .mcp.json "
	  "mcp.json .opencode opencode.json* .goosehints .amazonq .kiro .junie "
	  "copilot-instructions.md" },
	{ "a Postern policy", ".postern* postern.toml *.postern.toml postern-policy.toml" },
	{ "a Postern trust file", "trust.json *.trust.json" },
	{ "a package manager's settings or plug-ins",
	  ".yarnrc.* .yarn .pnp.* .pnpmfile.* pnpmfile.js pnpm-workspace.yaml bunfig.toml "
	  ".corepack.env .bowerrc .cargo .bundle .gemrc pip.conf uv.toml poetry.toml pdm.toml "
	  ".pdm-python .pdm-plugins .poetry .condarc .pixi pyvenv.cfg sitecustomize.py "
	  "usercustomize.py .mvn gradle/wrapper .sbtopts .jvmopts nuget.config dotnet-tools.json "
	  ".bazelrc .bazeliskrc tools/bazel .swiftpm .rprofile .renviron" },
	{ "a version manager's file",
	  ".tool-versions .nvmrc .node-version .bun-version .python-version .ruby-version "
	  ".ruby-gemset .rvmrc .rbenv-vars .java-version .sdkmanrc .go-version .php-version "
	  ".perl-version .swift-version .terraform-version .bazelversion rust-toolchain "
	  "rust-toolchain.toml .prototools .rtx.toml mise.toml mise.*.toml .mise.* "
	  "mise/config.toml "
	  "mise/conf.d .config/mise mise-tasks .mise-tasks devbox.json devenv.nix .flox "
	  ".autoenv*" },
	{ "another version-control tool's file",
	  ".hg .hgsub .hgrc .sl .jj .svn .bzr _darcs .pijul .fossil-settings .fslckout _fossil_ "
	  "cvs/root .p4config .repo .arcconfig .arclint .dvc/config .dvc/config.local" },
};

/* HFS+ passes over these; git's own list is the same. */
static bool is_invisible(uint32_t point)
{
	return (point >= 0x200c && point <= 0x200f) || (point >= 0x202a && point <= 0x202e) ||
	       (point >= 0x206a && point <= 0x206f) || point == 0xfeff;
}

static void fold_name(struct cursor name, struct buf *out)
{
	enum { LONG_S = 0x17f, KELVIN_SIGN = 0x212a };
	size_t kept = out->len;

	/* On NTFS a colon starts a stream's name, and final dots and spaces mean nothing. */
	while (name.left > 0 && name.at[0] != ':') {
		const struct cursor before = name;
		uint32_t point = name.at[0];

		if (text_read_utf8(&name, &point) != ERR_NONE)
			name = cursor_of(name.at + 1, name.left - 1);
		if (is_invisible(point))
			continue;
		if (point == LONG_S || point == KELVIN_SIGN)
			buf_add_u8(out, point == LONG_S ? 's' : 'k');
		else if (point < 0x80)
			buf_add_u8(out, ascii_lower((uint8_t)point));
		else
			buf_add(out, before.at, before.left - name.left);
		if (point != '.' && point != ' ')
			kept = out->len;
	}
	buf_truncate(out, kept);
}

void names_fold(const char *path, struct buf *out)
{
	for (;;) {
		const size_t len = strcspn(path, "/\\");

		fold_name(cursor_of(path, len), out);
		if (path[len] == '\0')
			return;
		buf_add_u8(out, '/');
		path += len + 1;
	}
}

/* Here and below, a lack of memory gives the answer that refuses. */
bool names_is_within(const char *path, const char *folder)
{
	AUTO_BUF struct buf folded_path = { 0 };
	AUTO_BUF struct buf folded_folder = { 0 };

	names_fold(path, &folded_path);
	names_fold(folder, &folded_folder);
	return folded_path.failed || folded_folder.failed ||
	       path_within(buf_text(&folded_path), buf_text(&folded_folder));
}

static bool same_letters(const uint8_t *text, struct cursor lower)
{
	for (size_t i = 0; i < lower.left; i++)
		if (ascii_lower(text[i]) != lower.at[i])
			return false;
	return true;
}

static struct cursor last_name(struct cursor path)
{
	const uint8_t *slash = memrchr(path.at, '/', path.left);

	return slash ? cursor_of(slash + 1, path.left - (size_t)(slash + 1 - path.at)) : path;
}

static bool ends_with(struct cursor path, struct cursor ending)
{
	return path.left >= ending.left && same_letters(path.at + path.left - ending.left, ending);
}

static bool matches(struct cursor path, struct cursor pattern)
{
	if (memchr(pattern.at, '*', pattern.left)) {
		const struct cursor name = last_name(path), start = cursor_field(&pattern, '*');

		return name.left >= start.left + pattern.left && same_letters(name.at, start) &&
		       ends_with(name, pattern);
	}
	return ends_with(path, pattern) &&
	       (path.left == pattern.left || path.at[path.left - pattern.left - 1] == '/');
}

static bool matches_any(struct cursor path, const char *const *patterns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (matches(path, cursor_of_text(patterns[i])))
			return true;
	return false;
}

static bool is_example(struct cursor name)
{
	for (size_t start = 0, end = 0; end <= name.left; end++) {
		if (end < name.left && !strchr(".-_", name.at[end]))
			continue;
		/* Not the first word: "example.com.key" is a site's key. */
		if (start > 0 && matches_any(cursor_of(name.at + start, end - start), example_words,
					     COUNT_OF(example_words)))
			return end == name.left || ends_with(name, cursor_of_text(".env")) ||
			       matches(name, cursor_of_text(".env*"));
		start = end + 1;
	}
	return cursor_is_folded(name, "example.env") || cursor_is_folded(name, "sample.env");
}

static bool is_credential(struct cursor path)
{
	const struct cursor name = last_name(path);
	const uint8_t *dot = memrchr(name.at, '.', name.left);
	const bool by_ending =
		dot && matches_any(cursor_of(dot, name.left - (size_t)(dot - name.at)),
				   credential_endings, COUNT_OF(credential_endings));
	const bool hidden = name.left > 0 && name.at[0] == '.';

	return (by_ending || matches_any(path, other_credentials, COUNT_OF(other_credentials)) ||
		(hidden && matches_any(name, hidden_credentials, COUNT_OF(hidden_credentials)))) &&
	       !is_example(name);
}

bool names_is_credential(const char *path)
{
	return is_credential(cursor_of_text(path));
}

bool names_may_hold_login(const char *path)
{
	return matches_any(cursor_of_text(path), login_holders, COUNT_OF(login_holders));
}

static bool gives_value(struct cursor rest)
{
	(void)cursor_eat(&rest, "\"");
	rest = cursor_trim(rest);
	if (!cursor_eat(&rest, ":") && !cursor_eat(&rest, "="))
		return false;
	rest = cursor_trim(rest);
	(void)(cursor_eat(&rest, "\"") || cursor_eat(&rest, "'"));
	return rest.left == 0 || !strchr("$\"'", rest.at[0]);
}

bool names_text_holds_login(struct cursor text)
{
	while (text.left > 0) {
		const struct cursor line = cursor_field(&text, '\n');
		struct cursor rest = line;

		for (size_t at = 1; at < line.left; at++)
			for (size_t i = 0; i < COUNT_OF(login_keys); i++)
				if (ends_with(cursor_of(line.at, at),
					      cursor_of_text(login_keys[i])) &&
				    gives_value(cursor_of(line.at + at, line.left - at)))
					return true;
		/* Bundler's key for a login is the host's name, with "__" for each dot. */
		if (cursor_eat(&rest, "BUNDLE_") && memmem(rest.at, rest.left, "__", 2) &&
		    !cursor_eat(&rest, "BUILD__") && !cursor_eat(&rest, "MIRROR__") &&
		    !cursor_eat(&rest, "LOCAL__") && !cursor_eat(&rest, "PATH__"))
			return true;
	}
	return false;
}

bool names_is_certificate_bundle(const char *path)
{
	return matches_any(cursor_of_text(path), certificate_bundles,
			   COUNT_OF(certificate_bundles));
}

/* Shortens a path to its folder. */
static bool go_up(struct cursor *path)
{
	const size_t name_len = last_name(*path).left;

	if (name_len == path->left)
		return false;
	path->left -= name_len + 1;
	return true;
}

bool names_folded_is_in_git(struct cursor rest)
{
	do {
		if (cursor_is(last_name(rest), ".git") || cursor_is(last_name(rest), "git~1"))
			return true;
	} while (go_up(&rest));
	return false;
}

bool names_is_in_git(const char *path)
{
	AUTO_BUF struct buf folded = { 0 };

	names_fold(path, &folded);
	return names_folded_is_in_git(buf_view(&folded)) || folded.failed;
}

static const char *kind_of_last_name(struct cursor path)
{
	for (size_t i = 0; i < COUNT_OF(sensitive); i++) {
		for (const char *at = sensitive[i].patterns; *at; at += *at == ' ') {
			const size_t len = strcspn(at, " ");

			if (matches(path, cursor_of(at, len)))
				return sensitive[i].kind;
			at += len;
		}
	}
	return is_credential(path) ? "a credential file" : NULL;
}

const char *names_sensitive_kind(const char *path)
{
	AUTO_BUF struct buf folded = { 0 };

	/* With "objects" and "refs" beside it, git would obey the "config" there too. */
	if (strcmp(path_last_name(path), "HEAD") == 0)
		return "can make its folder a git repository";
	names_fold(path, &folded);

	struct cursor rest = buf_view(&folded);

	do {
		const char *kind = kind_of_last_name(rest);

		if (kind)
			return kind;
	} while (go_up(&rest));
	return folded.failed ? "could not be examined" : NULL;
}

bool names_leads_to_credential(const char *path)
{
	struct cursor rest = cursor_of_text(path);

	do {
		if (is_credential(rest))
			return true;
	} while (go_up(&rest));
	return false;
}
