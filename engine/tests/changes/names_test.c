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
