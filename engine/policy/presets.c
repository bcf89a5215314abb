#include "policy/presets.h"

#include "policy/quote.h"

static const struct preset presets[] = {
	{ "pypi", "Python packages", "pypi.org:443 files.pythonhosted.org:443",
	  "bootstrap.pypa.io (get-pip.py)", false },
	{ "npm", "the registries in your npm configuration", NULL,
	  "nodejs.org (headers for native builds)", false },
	{ "github", "GitHub over HTTPS: clones, the API, raw files and releases",
	  "github.com:443 api.github.com:443 codeload.github.com:443 "
	  "raw.githubusercontent.com:443 objects.githubusercontent.com:443 "
	  "release-assets.githubusercontent.com:443",
	  "github.com:22 (ssh), uploads.github.com, gist.githubusercontent.com, the LFS hosts",
	  false },
	{ "debian", "the mirrors in this machine's apt sources", NULL, NULL, false },
	{ "apt-ubuntu", "Ubuntu's archives",
	  "archive.ubuntu.com:80 archive.ubuntu.com:443 security.ubuntu.com:80 "
	  "security.ubuntu.com:443 ports.ubuntu.com:80 ports.ubuntu.com:443",
	  "*.archive.ubuntu.com (regional mirrors), ppa.launchpadcontent.net (PPAs)", false },
	{ "go-proxy", "Go modules and their checksums", "proxy.golang.org:443 sum.golang.org:443",
	  "storage.googleapis.com (some archives redirect there, but it opens every bucket)",
	  false },
	{ "crates", "Rust crates", "index.crates.io:443 static.crates.io:443",
	  "crates.io (search, publishing), static.rust-lang.org (rustup)", false },
	{ "maven", "Maven Central", "repo.maven.apache.org:443 repo1.maven.org:443",
	  "plugins.gradle.org, plugins-artifacts.gradle.org, services.gradle.org (Gradle)", false },
	{ "rubygems", "Ruby gems", "rubygems.org:443 index.rubygems.org:443", NULL, false },
	{ "anthropic", "Anthropic's API", "api.anthropic.com:443", NULL, false },
	{ "openai", "OpenAI's API", "api.openai.com:443", NULL, false },
	{ "claude-code", "Claude Code with an API key", "api.anthropic.com:443",
	  "platform.claude.com, claude.ai, claude.com (account login), downloads.claude.ai "
	  "(updates)",
	  true },
	{ "codex", "Codex with an API key", "api.openai.com:443",
	  "chatgpt.com, auth.openai.com (ChatGPT login)", true },
	{ "gemini", "Gemini with an API key", "generativelanguage.googleapis.com:443",
	  "cloudcode-pa.googleapis.com, oauth2.googleapis.com (Google login), "
	  "aiplatform.googleapis.com (Vertex)",
	  true },
};

const struct preset *preset_at(size_t index)
{
	return index < COUNT_OF(presets) ? &presets[index] : NULL;
}

err_t preset_find(struct cursor name, struct why *why, const struct preset **out)
{
	struct guess guess = { .typed = name };

	for (size_t i = 0; i < COUNT_OF(presets); i++) {
		if (cursor_is(name, presets[i].name)) {
			*out = &presets[i];
			return ERR_NONE;
		}
	}
	for (size_t i = 0; i < COUNT_OF(presets); i++)
		guess_consider(&guess, presets[i].name);
	if (guess.best)
		return FAIL(why, ERR_SYNTAX, "unknown preset \"%s\"; did you mean \"%s\"?",
			    quote(name).text, guess.best);
	return FAIL(why, ERR_SYNTAX, "unknown preset \"%s\"; `postern presets` lists them",
		    quote(name).text);
}

err_t preset_expand(const struct preset *preset, preset_source_fn source, struct why *why,
		    struct strings *rules)
{
	if (!preset->rules && !source)
		return FAIL(why, ERR_REFUSED,
			    "the preset %s needs this machine's configuration; list its hosts in "
			    "allow instead",
			    preset->name);
	for (struct cursor rest = cursor_of_text(preset->rules ? preset->rules : "");
	     rest.left > 0;)
		if (strings_add_cursor(rules, cursor_field(&rest, ' ')) != ERR_NONE)
			return FAIL_MEMORY(why);
	return source ? source(preset->name, why, rules) : ERR_NONE;
}
