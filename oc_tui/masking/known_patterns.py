"""Secrets that are recognized by their position in a URL, a header, a command or a credential file.

A pattern runs only if its keyword occurs, and applies to lowercase text unless stated otherwise.
"""

import re
from collections.abc import Iterator

from oc_tui.masking.values import compile_pattern, find_value_span, is_placeholder
from oc_tui.models import Span

_SAME_COMMAND = r"(?:[^\n|;]|(?<=\\)\n){0,200}?"
_ARGUMENT = r"""(?:'[^'\n]*'|"[^"\n]*"|[^\s'"|;-][^\s|;]*)"""
_OPTIONS = r"(?: +-\S+)*"
# A directory or a container can be named mysql too, and `find` and `docker` have options that start with -p.
_ATTACHED_P_OPTION = r"\s-p(?=\S)(?!(?:rint0?|rune|erm|ath)\b|[\d.]+:\d)"

# Case matters for these options: `-p` is often the port and `-P` the password.
_PASSWORD_OPTION_BY_PROGRAM = {
    **dict.fromkeys(("mongosh", "mongo ", "mongodump", "mongorestore", "mongoexport", "mongoimport"), "-p"),
    **dict.fromkeys(("cqlsh", "cypher-shell", "useradd", "usermod", "sshpass", "rdesktop"), "-p"),
    **dict.fromkeys(("docker login", "podman login", "az login", "oc login", "registry login"), "-p"),
    **dict.fromkeys(("sqlcmd", "bcp ", "ipmitool", "mosquitto_", "zip "), "-P"),
    **dict.fromkeys(("ldapsearch", "ldapadd", "ldapmodify", "ldapdelete", "ldapwhoami"), "-w"),
    **dict.fromkeys(("redis-cli", "valkey-cli"), "-a"),
    **dict.fromkeys(("snmpwalk", "snmpget"), "-[AX]"),
    "ldappasswd": "-[ws]",
    "-password ": "-w",  # `security add-generic-password` on macOS
    "ssh-keygen": "-[NP]",
    "openssl enc": "-k",
    "gh secret set": "(?:-b|--body)",
}

# Each pattern ends where a secret value starts.
_VALUE_PREFIX_BY_KEYWORD = {
    "authorization": r"""authorization\\?["']?[ \t]{0,4}[:=][ \t]{0,4}\\?["']?"""
    r"(?:(?:bearer|basic|token|bot|digest|apikey|key|negotiate|ntlm) +|(?=[^\s\"']{16})(?![\w.]{1,99}\())",
    "bearer ": r"bearer +(?=[\w.~+/-]{12})(?=[a-z_.-]{0,64}\d)",
    "mysql": f"mysql{_SAME_COMMAND}{_ATTACHED_P_OPTION}",
    "mariadb": f"mariadb{_SAME_COMMAND}{_ATTACHED_P_OPTION}",
    "7z": rf"7z[az]? [aeltux]\b{_SAME_COMMAND}{_ATTACHED_P_OPTION}",
    "rar ": rf"rar [aeltx]\b{_SAME_COMMAND}(?:{_ATTACHED_P_OPTION}|\s-hp(?=\S))",
    "mysqladmin": rf"mysqladmin{_SAME_COMMAND} password +",
    "nmcli": rf"nmcli{_SAME_COMMAND} (?:password|[\w.-]+\.(?:psk|password)) +",
    "wpa_passphrase ": rf"wpa_passphrase +{_ARGUMENT} +",
    "htpasswd ": rf"htpasswd(?: +-\w+)*? +-\w*b\w*{_OPTIONS}(?: +{_ARGUMENT}){{1,2}} +(?![|;&>)])",
    "mosquitto_passwd ": rf"mosquitto_passwd(?: +-c)? +-b{_OPTIONS}(?: +{_ARGUMENT}){{2}} +",
    "rabbitmqctl ": rf"rabbitmqctl +(?:add_user|change_password|authenticate_user) +{_ARGUMENT} +",
    "mc alias set ": rf"mc alias set(?: +{_ARGUMENT}){{3}} +",
    "net user ": rf"net user +{_ARGUMENT} +(?=\S+ +/add)",
    "vault ": r"vault (?:login|operator unseal) +(?=[\w.+/=]{20})",
    "securestring ": r"convertto-securestring +(?:-string +)?(?=['\"])",
    "-storepasswd ": r"-storepasswd +(?!-)",
    # A quoted phrase directly after the label.
    **{
        label: rf"""{label}:? (?=['"“][^\s'"”][^'"”\n]{{5,99}}['"”])"""
        for label in ("password is", "passphrase is", "passwort ist", "passwort lautet")
    },
    # Browser automation: the selector of a password field, then the text to type.
    **{
        f".{method}(": rf"""\.{method}\([^\n,()]{{0,60}}passw[^\n,()]{{0,30}}, ?(?=['"])"""
        for method in ("fill", "type")
    },
    **{
        f").{method}(": rf"""passw[^\n,()]{{0,30}}\)\.{method}\((?=['"])"""
        for method in ("fill", "send_keys")
    },
    # Abbreviations and words that name a secret only at the end of an environment variable.
    **{
        suffix: rf"""{suffix}(?=['"]?(?=[a-z_=]{{0,64}}\d)[\w=%+/-]{{16}})"""
        for suffix in ("_pat=", "_sk=", "_cookie=", "_cookies=", "_session=")
    },
    "pass:": r"-pass(?:in|out|word)? +pass:",
    "freerdp": rf"freerdp{_SAME_COMMAND} /p:",
    "--from-literal": rf"create secret{_SAME_COMMAND}--from-literal[= ]"
    r"(?![\w.-]*(?:user|name|host|port)=)[\w.-]+=",
    "<<<": rf"(?:sudo -s|--stdin|--password-stdin|--with-token)\b{_SAME_COMMAND}<<< *",
    "identified ": r"identified (?:with \w{1,40} )?by +(?=\\?['\"])",
    "password '": r"(?:with|encrypted|login|superuser|createdb|(?:user|role) \S{1,60}) password (?=')",
    "requirepass": r"(?:(?<![^\n])[ \t]*|config set )requirepass +",
    "masterauth": r"(?:(?<![^\n])[ \t]*|--|config set )masterauth +",
    "auth_pass ": r"(?<![^\n])[ \t]*auth_pass +",
    "bindpw": r"(?<![^\n])[ \t]*bindpw[ \t]+",
    "rootpw": r"(?<![^\n])[ \t]*rootpw[ \t]+(?:--\w+ +)?",
    "> auth ": r":\d{4,5}> auth (?:\w+ (?=\S))?",
    "insecure-password ": "insecure-password +",
    " : psk ": r" : psk +",
    " : eap ": r" : eap +",
    # .netrc, .msmtprc and similar files, where a user name precedes the password.
    # The lookahead rejects most offsets before the alternatives are tried.
    "password": r"(?=[ \tdlmu])"
    r"(?:\bmachine [\w.-]+|(?:(?<![^\n])[ \t]*|\bmachine [\w.-]+ +|default )"
    r"(?:login|user(?:name)?)[ \t]+[^\s=:]+)\s{1,40}password[ \t]+"
    r"(?=\S+[ \t]*(?:\n|['\"]| login | port | account ))",
}

_USER_OPTION = r"""(?:-u *|--(?:proxy-)?user[ =])"""
_USER_AND_PASSWORD = r"""(?:'[^\s:']{0,99}:([^'\n]+)|"[^\s:"]{0,99}:([^"\n]+)|[^\s:'"]{0,99}:([^\s'"`]+))"""
_ECHO_COMMAND_PATTERN = r"""(?:echo|printf)(?: +-[ne]+| +['"]%s(?:\\n)?['"])* +"""
_PIPED_VALUE = _ECHO_COMMAND_PATTERN + r"""(?:'([^'\n]+)'|"([^"\n]+)"|([^\s'"|]+)) *\| *"""
_PIPED_PAIR = _ECHO_COMMAND_PATTERN + _USER_AND_PASSWORD + r"""['"]? *\| *"""

# The last group that matches is the secret.
_SECRET_PATTERN_BY_KEYWORD = {
    # A password, a password with slashes (not a port and a path), or a token in the position of the user.
    "@": r"""://(?!user(?:name)?:pass(?:word)?@)(?:[^\s/:"']{0,200}:([^\s/"'`]{1,500})"""
    r"""|[^\s/:@"'\[]{0,200}:(?!\d*/)([^\s"'`@]{1,200})(?<!/)"""
    r"|(?=[a-z_-]{0,99}\d)([\w+=-]{24,200}))@",
    "trojan://": r"trojan://([^\s@/]+)@",
    "hysteria2://": r"hysteria2://([^\s@/]+)@",
    "@tcp(": r"""(?<![^\s"'`=])[\w.-]{1,60}:([^\s"'`]{1,200})@tcp\(""",
    "@unix(": r"""(?<![^\s"'`=])[\w.-]{1,60}:([^\s"'`]{1,200})@unix\(""",
    "sqlplus": r"sqlplus(?: +-\w+)* +\w+/([^\s@]+)",
    "oracle:thin:": r"oracle:thin:\w+/([^\s@]+)@",
    "curl": rf"curl[^\n|;]{{0,400}}? {_USER_OPTION}{_USER_AND_PASSWORD}",
    "http ": rf"http(?<!\whttp)s? (?:[^\n|;]{{0,200}}? )?(?:-a|--auth)[ =]{_USER_AND_PASSWORD}",
    "transmission-remote": rf"transmission-remote{_SAME_COMMAND} (?:-n |--auth[ =]){_USER_AND_PASSWORD}",
    **dict.fromkeys(
        ("jwt.sign(", "jwt.verify(", "jwt.encode(", "jwt.decode("),
        r"""jwt\.\w{4,6}\((?:\w{1,60}|\{[^\n{}]{0,200}\}), ?['"]([^'"\n]+)""",
    ),
    "stats auth ": rf"stats auth +{_USER_AND_PASSWORD}",
    # A continuation line of a curl command. Docker's `-u uid:gid` has the same form.
    " -u ": rf"(?m)^[ \t]+-u +(?![\d$]|([\w-]{{1,40}}):\1\s){_USER_AND_PASSWORD}",
    "smbclient": rf"""smbclient{_SAME_COMMAND} (?:-u *|--user[= ])['"]?[\w.\\/@-]+%([^\s'"]+)""",
    "lftp": rf"""lftp{_SAME_COMMAND} -u +['"]?[\w.@-]+,([^\s'"]+)""",
    "chpasswd": rf"{_PIPED_PAIR}(?:sudo +)?chpasswd|chpasswd *<<< *{_USER_AND_PASSWORD}",
    "sudo -": rf"{_PIPED_VALUE}sudo +(?:-k +)?-k?s\b",
    "stdin": rf"{_PIPED_VALUE}[^\n|;]{{0,200}}?(?:--password-stdin|passwd[^\n|;]{{0,60}}--stdin)",
    "--with-token": rf"{_PIPED_VALUE}gh auth login",
    "cryptsetup": rf"{_PIPED_VALUE}(?:sudo +)?cryptsetup",
    "passwd": rf"{_PIPED_VALUE}(?:sudo +)?(?:smb|vnc)?passwd\b",
    # .pgpass: host, port, database, user and password.
    **dict.fromkeys(
        (":543", ":6432:", ":*:"),
        r"""(?<![^\s'"])[\w.*/-]{1,200}:(?:543\d|6432|\*):(?!\d+:)[\w*-]{1,64}:[\w.@*-]{1,64}:([^\s'"]+)""",
    ),
    # Postfix's sasl_passwd.
    **dict.fromkeys((":587", ":465"), r"""[\w\]]:(?:587|465)[ \t]+[^\s:]{1,99}:(?!\d+\b)([^\s'"]+)"""),
    "cookie: ": r"""cookie: +[\w.-]{1,99}=([^\n"'`\\]+)""",
    **{
        option: rf"""{option}['"]?[\w.-]{{1,99}}=([^\s'"`;]{{8,}}(?:; [^\n'"`]+)?)"""
        for option in (" -b ", "--cookie ")
    },
    # The output of a command that prints a credential, if it is a single word.
    **{
        command: rf"{re.escape(command)}[^\s|>]{{0,120}}?(?:passw|secret|token|api[_-]?key)[^\s|>]{{0,60}}+\n"
        r"(?=[a-z_+/-]{0,64}\d)([\w+/!@#%^&*-]{8,}+=*)(?=\n)"
        for command in ("cat ", "echo $", "printenv ", "config get ")
    },
    # A value before its label.
    **dict.fromkeys(
        (" as the password", " as password", " is the password", " is my password", " als passwort"),
        r"""(?<![^\s`"'])(?=[a-z]{0,64}[\d!#@])([\w!#@$%&*+-]{6,64}+)[`"']?"""
        r""" (?:[ai]s(?: the| my)?|als) passwor""",
    ),
    ":aa": r":(?<=\d{8}:)(aa[\w-]{30,})",
    "hooks.slack.com/": r"hooks\.slack\.com/\w{1,20}/([\w/]{20,})",
    "/api/webhooks/": r"/api/webhooks/\d{1,30}/([\w-]{30,})",
    "/bot/v2/hook/": r"/bot/v2/hook/([\w-]{30,})",
    "/incomingwebhook/": r"/incomingwebhook/([\w/-]{30,})",
    "ftqq.com/": r"ftqq\.com/(\w{20,})",
    "api.day.app/": r"api\.day\.app/(\w{20,})",
    **{
        f"{name}=": rf"{name}=(?<=[?&]{name}=)(?=[a-z]*\d)([a-z\d]{{32,}})"
        for name in ("appid", "ak", "sk", "sid", "ticket")
    },
    "discord": r"[mno](?<![\w.-].)[a-z\d]{23,27}\.[\w-]{6}\.[\w-]{27,}",
    **dict.fromkeys(
        ("pin ", "pin:", "pin码", "pin：", "pin是"),
        r"pin(?<![a-z]pin)(?: code| ?码)?(?: is| ist| lautet|:|：| ?是| ?为) ?(\d{4,8})(?!\d)",
    ),
    # The last of two string arguments, as in `smtp.login("user", "password")`.
    **{
        call: rf"""{re.escape(call)}\s?[^\s,()]{{1,99}}, ?['"]([^'"\n]+)['"]\)"""
        for call in ("login(", "auth(", "auth=(", "auth = (", "authenticate(", "credentials(", "credential(")
    },
    "</key>": r"(?:password|secret|token|api_?key)</key>\s{0,60}<string>([^<\n]+)</",
    # The third argument, after the host and the user.
    **{
        call: rf"""{re.escape(call)}(?:\s?[^\s,()]{{1,200}},){{2}} ?['"]([^'"\n]+)['"]"""
        for call in ("mysqli(", "mysqli_connect(", "new pdo(", "getconnection(", "mysql.connect(", "ftp(")
    },
    # The reply to a password prompt in an Expect or pexpect script.
    **dict.fromkeys(
        ('send "', 'send -- "', ".sendline("),
        r"""expect[ (][^\n]{0,60}?assword[^\n]{0,9}?\s{1,40}(?:\w{1,30}\.)?send(?:line)?[ (](?:-- )?['"]"""
        r"""([^'"\\\n]+)""",
    ),
    "code=": r"code=(?<=[?&]code=)([\w%./-]{20,})",  # An OAuth authorization code.
    "base64 -": r"base64 -(?:d|-decode)(?:; ?echo)?\n(?=[\w+/=!@#%^&*-]{8,200}+\n)(\S+)",
    # A word that ends the line, unless it is an adjective or a participle.
    "word is ": r"password is (?!(?:in|un)?(?:correct|secure)|invalid|strong|secret|private|simple|complex"
    r"|unique|unknown|default|random|public|expir|enough|longer|shorter|weaker)"
    r"([a-z]{6,30}+)(?<!ed|al|ly|en|ic|re)(?<!ing|ble|ive|ent|ant|ous|ful|ess|ary|ory)\n",
    "sig=": r"[?&]sig=([\w%+/=]{30,})",
    "signature=": r"[?&](?:x-amz-|x-goog-)?signature=([\w%+/=]{24,})",
    **dict.fromkeys(
        ("password>", "secret>", "token>", "key>", "passphrase>"),
        r"<(?:\w*(?:password|passphrase|secret|token|api_?key|secret_?key))>([^<\n]+)</",
    ),
    **dict.fromkeys(
        ("mnemonic", "seed phrase", "recovery phrase", "助记词"),
        r"""(?:mnemonic|seed phrase|recovery phrase|助记词)["']?(?: is)? ?[:=：] ?["']?"""
        r"((?:[a-z]{3,8} ){11,23}[a-z]{3,8})",
    ),
}

KEYWORDS = frozenset({*_PASSWORD_OPTION_BY_PROGRAM, *_VALUE_PREFIX_BY_KEYWORD, *_SECRET_PATTERN_BY_KEYWORD})


def find_positional_secrets(text: str, lowercase: str, keywords: set[str]) -> Iterator[Span]:
    """`lowercase` is `text` in lowercase, with the same offsets."""
    for keyword in keywords & KEYWORDS:
        if option := _PASSWORD_OPTION_BY_PROGRAM.get(keyword):
            yield from _find_values_after(text, text, _build_option_pattern(keyword, option))
        if prefix := _VALUE_PREFIX_BY_KEYWORD.get(keyword):
            # MySQL's `-P` is the port.
            yield from _find_values_after(
                text, text if keyword in ("mysql", "mariadb") else lowercase, prefix
            )
        if pattern := _SECRET_PATTERN_BY_KEYWORD.get(keyword):
            for match in compile_pattern(pattern).finditer(lowercase):
                start, end = match.span(match.lastindex or 0)
                if not is_placeholder(text[start:end]):
                    yield start, end


def _build_option_pattern(program: str, option: str) -> str:
    # The options of the command that sshpass runs are not its own.
    arguments = "(?: +-v)?" if program == "sshpass" else _SAME_COMMAND
    return rf"{program}{arguments} ?(?<=\s){option} *(?![-\s]|[\d.]+:\d|''|\"\")"


def _find_values_after(text: str, searched_text: str, prefix_pattern: str) -> Iterator[Span]:
    pattern, offset = compile_pattern(prefix_pattern), 0
    while match := pattern.search(searched_text, offset):
        start, offset = find_value_span(text, match.end())
        if not is_placeholder(text[start:offset]):
            yield start, offset
