#include "box/tools/catalog.h"

#define CONFIG(path) "$XDG_CONFIG_HOME/" path "|~/.config/" path
#define CACHE(path) "$XDG_CACHE_HOME/" path "|~/.cache/" path
#define DATA(path) "$XDG_DATA_HOME/" path "|~/.local/share/" path
#define CARGO(path) "$CARGO_HOME/" path "|~/.cargo/" path
#define GRADLE(path) "$GRADLE_USER_HOME/" path "|~/.gradle/" path

#define PIP_RULES                                                            \
	{                                                                    \
		SCRUB_INI, .mirrors = "index?url extra?index?url find?links" \
	}
#define UV_RULES                                                                  \
	{                                                                         \
		SCRUB_TOML, .mirrors = "url index-url extra-index-url find-links" \
	}
#define NPM_RULES                                            \
	{                                                    \
		SCRUB_INI, .mirrors = "registry @*:registry" \
	}
#define CARGO_RULES                                     \
	{                                               \
		SCRUB_TOML, .mirrors = "registry index" \
	}
#define MAVEN_RULES                         \
	{                                   \
		SCRUB_XML, .mirrors = "url" \
	}
/* In these two a key of any name may hold a login, so only known ones stay. */
#define GRADLE_KEYS "org.gradle.* kotlin.* android.*"
#define BUNDLER_KEYS                                                                \
	"bundle_mirror__* bundle_build__* bundle_jobs bundle_retry bundle_timeout " \
	"bundle_path bundle_with bundle_without bundle_frozen bundle_force_ruby_platform"

/* clang-format off */
const struct tool_settings tool_settings[] = {
	{ "~/.pip/pip.conf", PIP_RULES, .preset = "pypi" },
	{ "$PIP_CONFIG_FILE|" CONFIG("pip/pip.conf"), PIP_RULES, .preset = "pypi" },
	{ "$UV_CONFIG_FILE|" CONFIG("uv/uv.toml"), UV_RULES, .preset = "pypi" },
	{ CONFIG("pypoetry/config.toml"), .rules = { SCRUB_TOML } },
	{ CONFIG("pdm/config.toml"), UV_RULES, .preset = "pypi" },
	{ "$CONDARC|~/.condarc", .rules = { SCRUB_YAML } },
	/* The preset itself follows npm's registries, behind every wall. */
	{ "$NPM_CONFIG_USERCONFIG|$npm_config_userconfig|~/.npmrc", { SCRUB_INI },
	  .project = ".npmrc" },
	{ CONFIG("pnpm/rc"), NPM_RULES, .preset = "npm" },
	{ CONFIG("pnpm/config.yaml"), { SCRUB_YAML, .mirrors = "registry" }, .preset = "npm" },
	{ "~/.yarnrc", NPM_RULES, .preset = "npm", .project = ".yarnrc" },
	{ "~/.yarnrc.yml", { SCRUB_YAML, .mirrors = "npmRegistryServer" }, .preset = "npm" },
	{ "~/.bunfig.toml", { SCRUB_TOML, .mirrors = "registry url @*" }, .preset = "npm" },
	{ "$GOENV|" CONFIG("go/env"), { SCRUB_INI, .mirrors = "GOPROXY GOSUMDB" },
	  .preset = "go-proxy" },
	{ CARGO("config.toml"), CARGO_RULES, .preset = "crates" },
	{ CARGO("config"), CARGO_RULES, .preset = "crates" },
	{ "~/.m2/settings.xml", MAVEN_RULES, .preset = "maven" },
	{ "~/.m2/toolchains.xml", .rules = { SCRUB_XML } },
	{ GRADLE("gradle.properties"), .rules = { SCRUB_INI, .only = GRADLE_KEYS } },
	{ "~/.gemrc", { SCRUB_YAML, .mirrors = "sources" }, .preset = "rubygems" },
	{ "$BUNDLE_USER_CONFIG|~/.bundle/config",
	  { SCRUB_YAML, .only = BUNDLER_KEYS, .mirrors = "bundle_mirror__*" }, .preset = "rubygems" },
	{ CONFIG("git/ignore"), .rules = { SCRUB_TEXT } },
	{ CONFIG("git/attributes"), .rules = { SCRUB_TEXT } },
	{ 0 },
};

/* Those of the system, and then those that an install may have. */
const struct tool_settings tool_shown_settings[] = {
	{ "/etc/gitconfig", .rules = { SCRUB_INI } },
	{ "/etc/pip.conf", PIP_RULES, .preset = "pypi" },
	{ "/etc/xdg/pip/pip.conf", PIP_RULES, .preset = "pypi" },
	{ "/etc/uv/uv.toml", UV_RULES, .preset = "pypi" },
	{ "/etc/conda/.condarc", .rules = { SCRUB_YAML } },
	{ "/etc/conda/condarc", .rules = { SCRUB_YAML } },
	{ "/opt/conda/.condarc", .rules = { SCRUB_YAML } },
	{ "/etc/npmrc", .rules = { SCRUB_INI } },
	{ "/usr/etc/npmrc", .rules = { SCRUB_INI } },
	{ "/usr/local/etc/npmrc", .rules = { SCRUB_INI } },
	{ "/etc/maven/settings.xml", MAVEN_RULES, .preset = "maven" },
	{ "/etc/gemrc", { SCRUB_YAML, .mirrors = "sources" }, .preset = "rubygems" },
	{ "{.,installs/*/*}/etc/npmrc", .rules = { SCRUB_INI } },
	{ "{.,versions/*}/pip.conf", .rules = { SCRUB_INI } },
	{ "{.condarc,condarc,.mambarc}", .rules = { SCRUB_YAML } },
	{ "{.,conf}/settings.xml", .rules = { SCRUB_XML } },
	{ 0 },
};

const struct tool_variable tool_variables[] = {
	{ "PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS", "pypi" },
	{ "UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL UV_FIND_LINKS", "pypi" },
	{ "YARN_REGISTRY YARN_NPM_REGISTRY_SERVER COREPACK_NPM_REGISTRY PNPM_CONFIG_REGISTRY", "npm" },
	{ "GOPROXY GOSUMDB", "go-proxy" },
	{ "CARGO_REGISTRIES_*_INDEX", "crates" },
	{ "BUNDLE_MIRROR__ALL", "rubygems" },
	{ "NPM_CONFIG_REGISTRY PIP_TRUSTED_HOST UV_INDEX_STRATEGY UV_NATIVE_TLS UV_SYSTEM_CERTS "
	  "GOPRIVATE GONOPROXY GONOSUMDB GOINSECURE GOFLAGS GOTOOLCHAIN CARGO_REGISTRY_DEFAULT", NULL },
	/* These choose among the versions of an install. */
	{ "PYENV_VERSION RBENV_VERSION NODENV_VERSION ASDF_*_VERSION RUSTUP_TOOLCHAIN "
	  "CONDA_DEFAULT_ENV", NULL },
	{ 0 },
};

const struct tool_cache tool_caches[] = {
	{ "pypi", .place = "$PIP_CACHE_DIR|" CACHE("pip") },
	{ "pypi", "$UV_CACHE_DIR|" CACHE("uv"), .without = "git-v0" },
	{ "pypi", .place = CACHE("pypoetry/artifacts") },
	{ "pypi", .place = CACHE("pypoetry/cache") },
	{ "pypi github", "$PRE_COMMIT_HOME|" CACHE("pre-commit"), .sign = ".pre-commit-config.yaml",
	  .variable = "PRE_COMMIT_HOME" },
	{ "npm", .place = "$npm_config_cache/_cacache|$NPM_CONFIG_CACHE/_cacache|~/.npm/_cacache" },
	/* Left to itself, pnpm would make a store in the workspace, which is a mount of its own. */
	{ "npm", "$PNPM_HOME/store|" DATA("pnpm/store"), .variable = "pnpm_config_store_dir",
	  .file = ".config/pnpm/rc", .key = "store-dir" },
	{ "npm", .place = CACHE("pnpm") },
	{ "npm", .place = "$YARN_CACHE_FOLDER|" CACHE("yarn") },
	{ "npm", .place = "~/.yarn/berry" },
	{ "npm", .place = "$COREPACK_HOME|" CACHE("node/corepack") },
	{ "npm", .place = CACHE("node-gyp") },
	{ "npm", .place = "$BUN_INSTALL/install/cache|~/.bun/install/cache" },
	{ "go-proxy", "$GOMODCACHE|$GOPATH/pkg/mod|~/go/pkg/mod", .without = "cache/vcs",
	  .variable = "GOMODCACHE" },
	{ "crates", .place = CARGO("registry") },
	{ "maven", .place = "~/.m2/repository" },
	{ "maven", .place = "~/.m2/wrapper" },
	{ "maven", .place = GRADLE("caches/modules-2") },
	{ "maven", .place = GRADLE("wrapper/dists") },
	{ "rubygems", .place = "~/.bundle/cache" },
	{ "rubygems", .place = CACHE("gem") },
	{ 0 },
};

/* The first that matches decides. One with no parts cannot work in a box, or not truly. */
const struct tool_install tool_installs[] = {
	{ "~/.local", "bin",
	  ". ../lib ../pipx/venvs ../pipx/shared ../share/pipx/venvs ../share/pipx/shared "
	  "../share/uv/tools ../share/uv/python ../share/claude/versions" },
	{ "$NVM_DIR|~/.nvm|~/.config/nvm", "versions/node/*/bin", ".." },
	{ "~/.npm-global", "bin", ".." },
	{ "$PNPM_HOME|" DATA("pnpm"), "", "." },
	{ "~/.yarn", "bin", ". " CONFIG("yarn/global/node_modules") },
	{ "$VOLTA_HOME|~/.volta", "bin", ". ../tools" },
	{ "$BUN_INSTALL|~/.bun", "bin", ". ../install/global/node_modules" },
	{ "~/.deno", "bin", "." },
	{ "$PYENV_ROOT|~/.pyenv|$RBENV_ROOT|~/.rbenv|~/.nodenv|~/.goenv", "shims", ".." },
	{ "$PYENV_ROOT|~/.pyenv|$RBENV_ROOT|~/.rbenv|~/.nodenv|~/.goenv|~/.asdf", "bin", ".." },
	{ "$PYENV_ROOT|~/.pyenv", "versions/*/bin", ".." },
	{ "$ASDF_DATA_DIR|~/.asdf", "shims", ".. ~/.tool-versions" },
	{ DATA("mise"), "installs/*/*/bin", ".." },
	{ DATA("mise"), "shims", "" },
	{ "$CARGO_HOME|~/.cargo", "bin", ". $RUSTUP_HOME|~/.rustup" },
	{ "$GOPATH|~/go", "bin", "." },
	{ "$SDKMAN_DIR|~/.sdkman", "candidates/*/*/bin", ".." },
	{ "~/.gem|" DATA("gem"), "ruby/*/bin", ".." },
	{ "/snap", "bin", "" },
	{ 0 },
};

#define PREFIX "bin sbin lib lib64 libexec include share"

/* Likewise. Only a folder that holds nothing but an install is shown whole. */
const struct tool_layout tool_layouts[] = {
	{ "conda-meta", "." },
	{ "pkg/tool", "." },
	{ "pyvenv.cfg", PREFIX " pyvenv.cfg" },
	{ "lib/jvm.cfg", PREFIX " conf jmods release" },
	{ "bin/m2.conf", PREFIX " boot conf" },
	{ "Cellar", PREFIX " Cellar opt" },
	/* Somebody's project. */
	{ ".git", "" },
	{ "lib", PREFIX },
	{ "libexec", PREFIX },
	{ 0 },
};
/* clang-format on */
