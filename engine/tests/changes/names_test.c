#include "changes/names.h"

#include <criterion/criterion.h>

#define EXPECT_ALL(predicate, want, ...)                                           \
	do {                                                                       \
		const char *const paths[] = { __VA_ARGS__ };                       \
		for (size_t i = 0; i < COUNT_OF(paths); i++)                       \
			cr_expect_eq(!!predicate(paths[i]), want, "%s", paths[i]); \
	} while (0)

Test(names, credentials_are_told_from_examples)
{
	EXPECT_ALL(names_is_credential, true, ".env", "a/.env.local", ".ENV", ".envrc", "prod.env",
		   "a/b.pem", "tls.key", "example.com.key", "www.example.com.key", ".netrc",
		   ".npmrc", ".ssh", "a/.aws", "id_ed25519", "a/.docker/config.json",
		   ".env.examples");
	EXPECT_ALL(names_is_credential, false, ".env.example", ".env.local.sample", ".env-template",
		   ".env.example.local", "example.env", "env", "environment.ts", "key", "a.keys",
		   "id_ed25519.pub", "config.json", "my.docker/config.json", ".ssh/config", "");
	EXPECT_ALL(names_leads_to_credential, true, ".ssh/config", "../.env");
	EXPECT_ALL(names_leads_to_credential, false, "ssh/config", "..");
}

Test(names, git_is_known_in_every_spelling)
{
	EXPECT_ALL(names_is_in_git, true, ".git", "a/.git/b", ".GiT/b", ".git. ./b", "Git~1/b",
		   ".git::$INDEX_ALLOCATION/b", "a\\.git\\b", ".g\xe2\x80\x8cit/b",
		   "\xef\xbb\xbf.git");
	EXPECT_ALL(names_is_in_git, false, "git", ".github/b", "a.git/b", ".git.b", "..git",
		   "git~10", ".g\xffit", " .git", "");
}

Test(names, a_folder_holds_its_own_paths_only)
{
	cr_expect(names_is_within("tools/hooks", "tools/hooks"));
	cr_expect(names_is_within("Tools./hoo\xe2\x84\xaa\xc5\xbf/a", "tools/hooks"));
	cr_expect_not(names_is_within("tools/hooks2/a", "tools/hooks"));
	cr_expect_not(names_is_within("tools", "tools/hooks"));
}

Test(names, files_that_steer_are_sensitive_at_any_depth)
{
	EXPECT_ALL(names_sensitive_kind, true, ".github", ".GitHub./workflows/a.yml", "Jenkinsfile",
		   "a/.gitattributes", ".gitmodules", "GITMOD~1", "lefthook.yml", "a/.envrc",
		   ".devcontainer/Dockerfile", "a.code-workspace", "a/CLAUDE.md", ".cursor/rules/a",
		   "ci.postern.toml", ".aws/config", "a/HEAD");
	EXPECT_ALL(names_sensitive_kind, false, "github/a", "README.md", "src/agents.c", "Makefile",
		   "my-agents.md", ".env.example", "a/head", ".editorconfig");
}

static void expect_each(bool (*predicate)(const char *), bool wanted, const char *paths)
{
	char path[256];

	for (struct cursor rest = cursor_of_text(paths); rest.left > 0;) {
		cr_assert_eq(cursor_to_text(cursor_field(&rest, ' '), sizeof path, path), ERR_NONE);
		cr_expect_eq(predicate(path), wanted, "%s", path);
	}
}

Test(names, every_credential_is_known)
{
	expect_each(
		names_is_credential, true,
		".envs .netrc .npmrc .yarnrc .pypirc .ssh .aws .azure .gnupg .kube .pgpass .my.cnf "
		".htpasswd .s3cfg .boto .dockercfg .git-credentials .gitcookies .vault-token "
		".terraformrc .password-store .credentials.json .dev.vars .secrets "
		"a.env a.pem a.key a.p12 a.pfx a.jks a.keystore a.ppk a.kdbx a.tfstate "
		"_netrc id_rsa id_dsa id_ecdsa id_ecdsa_sk id_ed25519 id_ed25519_sk kubeconfig "
		"credentials.json credentials.tfrc.json terraform.tfstate.backup "
		".docker/config.json containers/auth.json .cargo/credentials "
		".cargo/credentials.toml .gem/credentials .codex/auth.json .config/gcloud "
		".config/gh "
		"/id_rsa a/b/ID_RSA a.example.key dist.env .envexample a.examples.env");
	expect_each(names_is_credential, false,
		    ".env.example .env.sample .env_template .env.tmpl .env.dist a.example.env "
		    "a-sample.b.env SAMPLE.env .en xid_rsa a/ . .example.env");
	expect_each(names_may_hold_login, true,
		    ".yarnrc.yml bunfig.toml .bunfig.toml .condarc pip.conf a/.cargo/config.toml "
		    ".bundle/config");
	expect_each(names_may_hold_login, false, "config.toml myconfig");
	expect_each(
		names_is_certificate_bundle, true,
		"cacert.pem cacerts.pem a/cert.pem roots.pem ca-bundle.pem ca-certificates.pem");
	expect_each(names_is_certificate_bundle, false, "mycert.pem key.pem");
}

static bool holds_login(const char *text)
{
	return names_text_holds_login(cursor_of_text(text));
}

Test(names, a_login_is_a_value_that_is_no_variable)
{
	EXPECT_ALL(holds_login, true, "token=x", "a\nnpmAuthToken: \"x\"\nb", "\"password\" : 'x'",
		   "npmAuthIdent: x", "//a/:_auth=x", "extraHeader = x", "token=", "token: \"",
		   "BUNDLE_A__TEST: x");
	EXPECT_ALL(holds_login, false, "", "token", "tokens=x", "token x", "token=$X",
		   "token = \"${X}\"", "token: '$X'", "token=\"\"", "token=''", "token\n=x",
		   "BUNDLE_JOBS: 1", "A__B: x", "BUNDLE_BUILD__A: x", "BUNDLE_MIRROR__A: x",
		   "BUNDLE_LOCAL__A: x", "BUNDLE_PATH__SYSTEM: x");
}

Test(names, each_kind_of_sensitive_file_has_its_names)
{
	static const char *const rows[][2] = {
		{ "CI or repository automation",
		  ".github/a .gitlab .gitlab-ci.yml .gitea .forgejo .circleci .buildkite "
		  ".woodpecker "
		  ".drone.yml .travis.yml .cirrus.star .semaphore .teamcity .tekton Jenkinsfile.a "
		  "azure-pipelines.yml .azure-pipelines bitbucket-pipelines.yml appveyor.yml "
		  ".appveyor.yml cloudbuild.yaml cloudbuild.yml buildspec.yml action.yml "
		  "action.yaml "
		  "CODEOWNERS" },
		{ "a git attribute, ignore or module file",
		  ".gitattributes .gitignore .gitmodules .gitconfig .lfsconfig GITMOD~1 GITATT~2 "
		  "GITIGN~3" },
		{ "a hook manager's file",
		  ".husky .huskyrc.js husky.config.js .githooks .git-hooks .pre-commit-config.yml "
		  ".pre-commit-hooks.yaml lefthook.yml lefthook-local.yml .lefthook "
		  ".overcommit.yml "
		  ".lintstagedrc lint-staged.config.js .simple-git-hooks.js" },
		{ "run by the shell on entering the folder", ".envrc.local .direnv .mise" },
		{ "a dev-container or editor task file",
		  ".devcontainer .devcontainer.json .gitpod.yml .vscode a.code-workspace .idea "
		  ".run .zed "
		  ".fleet .helix .exrc .vimrc .nvimrc .nvim.lua .dir-locals.el a.sublime-project" },
		{ "an agent's settings or instructions",
		  ".claude .claude.json CLAUDE.md CLAUDE.local.md AGENTS.md AGENTS.override.md "
		  "AGENT.md "
		  ".agents .codex .gemini GEMINI.md .qwen QWEN.md .cursor .cursorrules "
		  ".cursorignore "
		  ".windsurf .windsurfrules .clinerules .roo .roomodes .continue .aider.conf.yml "
		  ".mcp.json mcp.json .opencode opencode.jsonc .goosehints .amazonq .kiro .junie "
		  "copilot-instructions.md" },
		{ "a Postern policy", ".postern postern.toml a.postern.toml postern-policy.toml" },
		{ "a Postern trust file", "trust.json a.trust.json" },
		{ "a package manager's settings or plug-ins",
		  ".yarnrc.yml .yarn .pnp.cjs .pnpmfile.cjs pnpmfile.js pnpm-workspace.yaml "
		  "bunfig.toml "
		  ".corepack.env .bowerrc .cargo .bundle .gemrc pip.conf uv.toml poetry.toml "
		  "pdm.toml "
		  ".pdm-python .pdm-plugins .poetry .condarc .pixi pyvenv.cfg sitecustomize.py "
		  "usercustomize.py .mvn gradle/wrapper/a .sbtopts .jvmopts NuGet.config "
		  "dotnet-tools.json .bazelrc .bazeliskrc tools/bazel .swiftpm .Rprofile "
		  ".Renviron" },
		{ "a version manager's file",
		  ".tool-versions .nvmrc .node-version .bun-version .python-version .ruby-version "
		  ".ruby-gemset .rvmrc .rbenv-vars .java-version .sdkmanrc .go-version "
		  ".php-version "
		  ".perl-version .swift-version .terraform-version .bazelversion rust-toolchain "
		  "rust-toolchain.toml .prototools .rtx.toml mise.toml mise.a.toml .mise.toml "
		  "mise/config.toml mise/conf.d/a .config/mise mise-tasks .mise-tasks devbox.json "
		  "devenv.nix .flox .autoenv" },
		{ "another version-control tool's file",
		  ".hg .hgsub .hgrc .sl .jj .svn .bzr _darcs .pijul .fossil-settings .fslckout "
		  "_FOSSIL_ "
		  "CVS/Root .p4config .repo .arcconfig .arclint .dvc/config .dvc/config.local" },
		{ "a credential file", "a/.ssh/b/c" },
	};
	char path[64];

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		for (struct cursor rest = cursor_of_text(rows[i][1]); rest.left > 0;) {
			cr_assert_eq(cursor_to_text(cursor_field(&rest, ' '), sizeof path, path),
				     ERR_NONE);
			cr_expect_str_eq(names_sensitive_kind(path) ?: "none", rows[i][0], "%s",
					 path);
		}
	EXPECT_ALL(names_sensitive_kind, false, "wrapper/a", "mygradle/wrapper", "misea.toml",
		   "mise.a");
}

Test(names, folding_drops_what_some_file_system_passes_over)
{
	static const char *const rows[][2] = {
		{ "A. /B:c\\D.e..", "a/b/d.e" },
		{ ". /", "/" },
		{ "a\xe2\x80\x8c\xe2\x80\x8f\xe2\x80\xaa\xe2\x80\xac\xe2\x80\xae\xe2\x80\xac\u206a"
		  "\u206f\ufeffb",
		  "ab" },
		{ "\xe2\x80\x8b\u2010\u2029\u202f\xe2\x81\xa9\u2070\ufefe", NULL },
		{ "\u017f\u212a", "sk" },
		{ "\x7f\xc2\x80\u017e\u0180\u2129\u212b\u00c9", NULL },
		{ "\xff"
		  "A\xc2"
		  "B",
		  "\xff"
		  "a\xc2"
		  "b" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf folded = { 0 };

		names_fold(rows[i][0], &folded);
		cr_expect_str_eq(buf_text(&folded), rows[i][1] ?: rows[i][0], "row %zu", i);
	}
}
