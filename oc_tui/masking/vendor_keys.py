"""Secrets that are recognized by a prefix. The prefix stays readable, because it names the vendor."""

import re
from collections.abc import Iterator

from oc_tui.masking.values import compile_pattern
from oc_tui.models import Span

_PASSWORD_HASH = r"[\w./+$=,-]{20,}"
_PROXY_LINK = r"[\w+/=-]{24,}"

_SUFFIX_PATTERN_BY_PREFIX = {
    "sk-": r"(?=[\w-]{0,40}[A-Z\d])[\w-]{16,}",
    "sk_": r"(?:live_|test_)?[A-Za-z\d]{16,}",
    "rk_": r"(?:live|test)_[A-Za-z\d]{16,}",
    "whsec_": r"[\w+/=]{16,}",
    "ghp_": r"\w{16,}",
    "gho_": r"\w{16,}",
    "ghs_": r"\w{16,}",
    "ghu_": r"\w{16,}",
    "ghr_": r"\w{16,}",
    "github_pat_": r"\w{20,}",
    "glpat-": r"[\w-]{16,}",
    "xox": r"[a-z]-[\w-]{10,}",
    "xapp-": r"\d-[\w-]{10,}",
    "AKIA": r"[A-Z\d]{16,}",
    "ASIA": r"[A-Z\d]{16}\b",
    "LTAI": r"[A-Za-z\d]{12,}",
    "AKID": r"[A-Za-z\d]{28,}",
    "AIza": r"[\w-]{20,}",
    "GOCSPX-": r"[\w-]{20,}",
    "ya29.": r"[\w.-]{20,}",
    "hf_": r"[A-Za-z\d]{30,}",
    "npm_": r"[A-Za-z\d]{30,}",
    "pypi-": r"Ag[\w-]{20,}",
    "xai-": r"[A-Za-z\d]{30,}",
    "pplx-": r"[A-Za-z\d]{20,}",
    "nvapi-": r"[\w-]{30,}",
    "tvly-": r"[\w-]{20,}",
    "r8_": r"[A-Za-z\d]{30,}",
    "ntn_": r"[A-Za-z\d]{30,}",
    "dop_v1_": r"[a-f\d]{32,}",
    "dckr_pat_": r"[\w-]{20,}",
    "tskey-": r"[\w-]{20,}",
    "shpat_": r"[a-f\d]{30,}",
    "hvs.": r"[\w-]{24,}",
    "SG.": r"[\w-]{16,}\.[\w-]{16,}",
    "AGE-SECRET-KEY-": r"[A-Z\d]{30,}",
    "eyJ": r"(?<!_eyJ)(?:[\w-]{8,}\.[\w.-]{8,}|hIjoi[\w+/=-]{60,})",
    "gsk_": r"[A-Za-z\d]{20,}",
    "glrt-": r"[\w.-]{16,}",
    "gldt-": r"[\w-]{16,}",
    "glptt-": r"[\w-]{16,}",
    "glsa_": r"\w{30,}",
    "glc_": r"[\w+/=]{30,}",
    "lin_api_": r"\w{30,}",
    "sbp_": r"[a-f\d]{30,}",
    "sb_secret_": r"[\w-]{20,}",
    "dp.st.": r"[\w.-]{30,}",
    "dp.pt.": r"\w{30,}",
    "ops_eyJ": r"[\w+/=-]{40,}",
    "fw_": r"(?=[a-z]*[A-Z\d])[A-Za-z\d]{22,}",
    "fc-": r"[a-f\d]{32}\b",
    "jina_": r"(?=[a-z_]*\d)[\w-]{40,}",
    "pcsk_": r"\w{30,}",
    "csk-": r"[a-z\d]{40,}",
    "cli_sk_": r"\w{20,}",
    "xkeysib-": r"[\w-]{40,}",
    "figd_": r"[\w-]{30,}",
    "PMAK-": r"[a-f\d-]{40,}",
    "ATATT3": r"[\w=-]{40,}",
    "sq0atp-": r"[\w-]{20,}",
    "sq0csp-": r"[\w-]{30,}",
    "sntrys_": r"[\w+/=]{40,}",
    "rnd_": r"[A-Za-z\d]{24,}",
    "nfp_": r"[A-Za-z\d]{30,}",
    "fm2_": r"[\w+/=]{40,}",
    "dapi": r"[a-f\d]{32}\b",
    "syt_": r"\w{30,}",
    "nsec1": r"[a-z\d]{50,}",
    "xprv": r"[A-Za-z\d]{100,}",
    "SWMTKN-1-": r"[a-z\d-]{40,}",
    "K10": r"[a-f\d]{64}::\w+:\w+",
    "1//0": r"[\w-]{30,}",
    "vmess://": _PROXY_LINK,
    "ssr://": _PROXY_LINK,
    # A PEM private key (RSA, PKCS #8, EC, OpenSSH) in Base64.
    "LS0tLS1CRUdJTiB": r"(?:SU0EgUFJJ|QUklWQVRF|FQyBQUklW|PUEVOU1NI)[\w+/=]+",
    **dict.fromkeys(
        ("$2a$", "$2b$", "$2y$", "$apr1$", "$1$", "$5$", "$6$", "$y$", "$argon2"), _PASSWORD_HASH
    ),
}
_PREFIX_BY_KEYWORD = {prefix.lower(): prefix for prefix in _SUFFIX_PATTERN_BY_PREFIX}

KEYWORDS = frozenset(_PREFIX_BY_KEYWORD)


def find_vendor_keys(text: str, keywords: set[str]) -> Iterator[Span]:
    for keyword in keywords & KEYWORDS:
        prefix = _PREFIX_BY_KEYWORD[keyword]
        if prefix in text:
            # The prefix starts a word, or follows an escaped line break or a percent-encoded "=".
            literal = re.escape(prefix)
            boundary = rf"(?:(?<![A-Za-z\d-]{literal})|(?<=\\[nrt]{literal})|(?<=%3D{literal}))"
            pattern = compile_pattern(f"(?a){literal}{boundary}({_SUFFIX_PATTERN_BY_PREFIX[prefix]})")
            for match in pattern.finditer(text):
                if match[1].strip("xX"):
                    yield match.span(1)
