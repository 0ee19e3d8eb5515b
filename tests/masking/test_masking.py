import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oc_tui.masking import MASK_CHARACTER, extract_first_line, has_stored_redaction, mask_secrets
from tests.masking.corpus import load_texts, remove_markers

RANDOM_TOKEN = "Zq7Lm2Xw9Rt4Bv6Nc8Kd3Hf5Jp1Gs0YaEe"
PEM_BODY_LINE = "Tm90QVJlYWxLZXk3" * 4
PEM_HEADER, PEM_FOOTER = "-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----"

# The secret is what stands between « and ».
SECRETS = [
    f"my key is sk-«ant-api03-{RANDOM_TOKEN}», keep it",
    f"密钥sk-«{RANDOM_TOKEN}»不要外传",
    f'"line\\nsk-«{RANDOM_TOKEN}»"',
    f"ghp_«{RANDOM_TOKEN}»",
    f"gsk_«{RANDOM_TOKEN}»",
    f"github_pat_«11AB_{RANDOM_TOKEN}»",
    f"xox«b-1234-{RANDOM_TOKEN}»",
    f"sk_«live_{RANDOM_TOKEN}»",
    "id AKIA«ABCDEFGH23456789» region",
    f"AIza«{RANDOM_TOKEN}»",
    f"hf_«{RANDOM_TOKEN}»",
    f"got eyJ«hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{RANDOM_TOKEN}» back",
    f"https://api.telegram.org/bot123456789:«AA{RANDOM_TOKEN}»/getMe",
    f"https://hooks.slack.com/services/«T01/B02/{RANDOM_TOKEN}»",
    "curl -H 'Authorization: Bearer «abc.def»' https://example.com",
    '{"Authorization": "Basic «dTpw»"}',
    f"Authorization: «{RANDOM_TOKEN}»",
    f"send Bearer «{RANDOM_TOKEN}» along",
    "-H 'X-Api-Key: «k3y-v4lue»' -d x",
    "Cookie: sid=«a1; theme=dark»",
    "postgres://app:«hunter2»@db.example.com:5432/app",
    "redis://:«p@ss:word»@192.0.2.1",
    "https://bob@example.com:«hunter2»@example.com/x",
    "https://app:«hun/ter2»@example.com/",
    f"git clone https://«{RANDOM_TOKEN}»@example.com/a/b",
    f"APP_KEY=«base64:{RANDOM_TOKEN}=»",
    f'"encryptKey":"«{RANDOM_TOKEN}»"',
    "export PASS=«hunter2»",
    "SMTP_PW=«hunter»",
    'psk="«correct horse»"',
    "ADMIN_PASSWORD_PLAIN=«hunter»",
    "JWT_SECRET_PROD=«opensesame»",
    "define('DB_PASSWORD', '«hunter»');",
    "env:\n  - name: DB_PASSWORD\n    value: «hunter»\n  - name: PORT\n    value: 80",
    "password: |\n  «hunter»\nport: 1",
    "mysql -u root \\\n  -h db \\\n  -p«hunter» app",
    '["login", "--password", "«hunter»"]',
    "args.0: --password\nargs.1: «hunter»\nargs.2: --quiet",
    "- name: DB_PASS\n  value: «correct horse battery»\n- name: PORT",
    '{"name": "API_TOKEN_PROD", "value": "«abc123»"}',
    "env.0.name: SECRET_KEY_BASE\nenv.0.value: «abc123»",
    "passphrase: >-\n  «correct horse battery»\nport: 1",
    "db:\n  password:\n    «hunter2»\n  port: 1",
    "define( 'NONCE_SALT',       '«a b)c»' );",
    "redis-cli \\\n  -a «hunter» ping",
    "docker login \\\n  -u me \\\n  -p «hunter»",
    "args:\n- --password\n- «hunter»\n- --quiet",
    '[\n  "--password",\n  "«hunter»"\n]',
    "export DB_PASSWORD=«hunter»",
    "PGPASSWORD=«s3cr&t!» psql -h db",
    "SMTP_PASS=«1234»",
    "API_TOKEN=«abcdef»&&run",
    'PASSWORD="«correct horse battery»" ./run',
    "password='«two words»' next",
    'password="«cut off in the midd»',
    '{"password": "«a \\" b»", "user": "app"}',
    '{\\"apiKey\\":\\"«abc 123»\\",\\"n\\":1}',
    '"A=1\\nTOKEN=«abc123»\\nB=2"',
    "db:\n  password: «correct horse» # old\n  port: 5432",
    "  client_secret: «opensesame»",
    "**Password:** `«hunter2»`",
    "PrivateKey = «yAnz5TF+lXXJte14tji3zlMNq+hd2rYUIgJBgB3fBmk=»",
    f"aws_secret_access_key = «/{RANDOM_TOKEN}»",
    f"STRIPE_KEY=«{RANDOM_TOKEN}»",
    f"DB_PASSWORD_PROD=«{RANDOM_TOKEN}»",
    "https://example.com/x?access_token=«abc123»&page=2",
    f"https://example.com/x?key=«{RANDOM_TOKEN}»&page=2",
    "Server=db;Pwd=«abc»;Database=app",
    "token=«0b9c6f0e-5d0a-4c57-9a43-7d1c2e3f4a5b»",
    "login --password «hunter» --verbose",
    "login --api-key=«abc123»",
    "login --token '«a b»'",
    f"config set gateway.auth.token «{RANDOM_TOKEN}»",
    "curl -s -u admin:«hunter» https://example.com",
    "curl --user 'admin:«two words»' https://example.com",
    "curl -s \\\n  -u admin:«hunter» \\\n  https://example.com",
    "sshpass -p «hunter» ssh -p 22 host",
    "sshpass -p'«two words»' ssh host",
    "mysql -u root -p«hunter» app",
    "mysql -P3306 -u root -p«hunter» app",
    f'{{"type": "oauth",\n "id": "{"a" * 400}",\n "refresh": "«{RANDOM_TOKEN}»"}}',
    "UID=app\nPWD=«hunter2»",
    "sudo密码«147258»",
    "the password that I picked yesterday, «Hunter#22», is weak",
    "docker login -u me -p «hunter» registry.example.com",
    "CREATE USER app IDENTIFIED BY '«hunter»';",
    "<password>«hunter»</password>",
    "the password is «hunter2» for now",
    "数据库密码：«hunter2»，别忘了",
    "Passwort: «Größe99»",
    "İİİ password=«hunter2» İ",
    f"{PEM_HEADER}«\n{PEM_BODY_LINE}\n{PEM_BODY_LINE}\nAb==\n»{PEM_FOOTER}\nafter",
    f'{{"pem": "{PEM_HEADER}«\\n{PEM_BODY_LINE}\\nAb==\\n»{PEM_FOOTER}\\n"}}',
    f"{PEM_HEADER}«\n{PEM_BODY_LINE}\n{PEM_BODY_LINE}\nTm90»",
    f"{PEM_HEADER}«\n{PEM_BODY_LINE}\n{PEM_BODY_LINE}»\n(output was cut here)",
    f"{PEM_HEADER}«\n   2\t{PEM_BODY_LINE}\n   3\t{PEM_BODY_LINE}»",
    f"{PEM_HEADER}«\nProc-Type: 4,ENCRYPTED\n\n{PEM_BODY_LINE}»",
    '{"p": {"type": "api_key", "provider": "p", "key": "«' + RANDOM_TOKEN + '»"}}',
    f'{{\n "type": "oauth",\n "access": "«{RANDOM_TOKEN}»",\n "expires": 1\n}}',
    f'{{"provider": "p", "refresh": "«rt_{RANDOM_TOKEN}»"}}',
    "kind: Secret\nmetadata:\n  name: a\nstringData:\n  url: «amqp:/x y»\ntype: Opaque",
    "items:\n- data:\n    a: b\n  kind: ConfigMap\n- apiVersion: v1\n  data:\n    a: «Yg==»\n  kind: Secret",
    "kind: Secret\n---\ndata:\n  mode: fast\nkind: ConfigMap\n---\nkind: Secret\ndata:\n  a: «Yg==»",
    '{"apiVersion":"v1","data":{"a":"«Yg==»"},"kind":"Secret"}',
    "requirepass «opensesame»\nport 1",
    "10.0.0.2:5432:*:app:«hunter»",
    "machine example.com\n  login me\n  password «hunter»\n",
    "account a\nuser me@example.com\npassword «hunter»\n",
    "[smtp.example.com]:587 me@example.com:«hunter»",
    f"root:$6$«salt${RANDOM_TOKEN}»:19000:0:99999:7:::",
    "dsn = 'app:«hunter»@tcp(db:3306)/app'",
    "mongodump --host db -u me -p «hunter»",
    "mosquitto_pub -p 1883 -u me -P «hunter» -t a",
    "ldapsearch -D cn=me -w «hunter» -b dc=x",
    "unzip -P «hunter» a.zip",
    "7z x -p«hunter» a.7z",
    "htpasswd -bc /etc/nginx/users me «hunter»",
    "smbclient //nas/a -U me%«hunter»",
    "openssl pkcs12 -passout pass:«hunter» -export",
    "keytool -list -storepass «hunter»",
    "echo 'me:«hunter»' | sudo chpasswd",
    "printf '%s' '«two words»' | sudo -S true",
    "echo «hunter» | docker login -u me --password-stdin",
    "nmcli dev wifi connect Home password «hunter»",
    "rabbitmqctl add_user me «hunter»",
    "把密码改成«hunter»就行",
    "路由器密码 «20260109»",
    "授权码：«abcdefghijklmnop»",
    "パスワードは«hunter2»です",
    f"API key: «{RANDOM_TOKEN}»",
    "App password: «abcd efgh ijkl mnop»",
    "The password for the router is «hunter2».",
    "| 用户 | 密码 |\n|---|---|\n| me | «hunter» |\n",
    " name | password\n------+---------\n me   | «hunter»\n(1 row)",
    "user,password,role\nme,«hunter2»,admin",
    "| User | me |\n| **Password** | `«hunter2»` |",
    f"PuTTY-User-Key-File-3: ssh-rsa\nPrivate-Lines: 1«\n{PEM_BODY_LINE}»\nPrivate-MAC: 1",
    f"the last lines:\n«{PEM_BODY_LINE}\n{PEM_BODY_LINE}\nAb==\n»{PEM_FOOTER}",
]

HARMLESS_TEXTS = [
    "max_tokens=4096",
    '{"maxTokens": 4096, "totalTokens": 1234567890123, "eos_token": 2}',
    "TOKEN=$TOKEN",
    'PASSWORD="${DB_PASSWORD}" API_KEY=$(cat key)',
    "token: ${{ secrets.TOKEN }}",
    "curl -H 'Authorization: Bearer $TOKEN' -u me:$PASS https://example.com",
    "Authorization: Bearer <token>",
    "API_KEY=your_key_here OTHER_API_KEY=sk-ant-...",
    "above 2 GiB, pass force_zip64",
    "PasswordAuthentication no",
    "password_required: true",
    "ssl_certificate_key /etc/letsencrypt/live/example.com/privkey.pem;",
    "proxy_pass http://127.0.0.1:8080;",
    "PASSWORD_FILE=/run/secrets/db1 private_key: ~/.ssh/id_ed25519",
    "PWD=/home/app",
    "PWD=/data1/app",
    "mysql -h db -P3306 app",
    "mkdir -p Report_2025",
    '{"Key": "backups/2026-01-06/db.sql.gz", "routingKey": "orders.v2.created.eu"}',
    "git+ssh://git@example.com:acme/tools.git@v1.2.0",
    "http://localhost:$PORT/@vite/client http://[::1]:5173/@vite/client",
    "docker run --name mysql \\\n  -p3306:3306 mysql:8; find /var/lib/mysql -print",
    "- name: MAX_TOKEN\n  value: 4096\nbasalt: >\n  A dark rock\nWPA-PSK: enabled",
    '["--secret", "id=npmrc,src=.npmrc", "--password", "--host"] ["password", "email"]',
    "secret:\n  secretName: tls\ntoken:\n  - one\nif not password:\n    return\n",
    "PASS=12 FAIL=0 PASSWORD_MIN_LENGTH=12 SECRET_BACKEND=vault",
    "mysql app\ngcc \\\n  -pthread main.c",
    "https://registry.example.com:4873/@scope/package git+ssh://git@example.com/a/b@v1",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "id: 0b9c6f0e-5d0a-4c57-9a43-7d1c2e3f4a5b key: 0b9c6f0e-5d0a-4c57-9a43-7d1c2e3f4a5b",
    '"sessionKey": "agent:main:cron:0b9c6f0e"',
    "https://example.com:8443/a@b ssh://git@example.com:22/x",
    "docker run -u 1000:1000 -p 80:80 nginx",
    "docker run \\\n  -u www-data:www-data\nnginx",
    "mysql -u root -p app",
    "docker login --password-stdin registry.example.com",
    "psql --password --host db",
    "Enter the password: it is on the router",
    "SyntaxError: Unexpected token: identifier",
    "token = get_token(); api_key = os.environ['KEY']; login(password=password)",
    "def login(password: str, token: str | None = None):",
    "if password == other: pass",
    'grep "password=" app.log',
    "--- PASS: TestLogin (0.01s), 12 passed",
    "the task-management-system-2024-final and sk-learn-compatible-estimators",
    "npm_config_registry hf_hub_download",
    "a bearer token expires",
    "OPENAI_API_KEY=sk-abc…wxyz PASSWORD=***",
    "passwd: all authentication tokens updated successfully.",
    "passwd:         compat systemd",
    "suites=3 pass=12 fail=0",
    "api_key: SecretStr\npassword: new_password",
    'test -n "${DB_PASSWORD:-unset}"',
    '{"key": "ArrowLeft", "refresh": "manual", "access": "read"}',
    "mongosh --port 27017; mosquitto_sub -p 1883 -t a; docker run -p 27017:27017 mongo ",
    "sshpass -f file ssh -p 2222 host",
    "密码是什么？密码为空",
    "| Model | Token |\n|---|---|\n| large | 120000 |",
    "| Test | Pass |\n|---|---|\n| login | passed |",
    "| password | The password of the user |",
    "def connect(host, password, port):\n    return open(host, timeout, port)",
    "kind: ConfigMap\ndata:\n  mode: fast",
    f"It starts with {PEM_HEADER} and it ends with {PEM_FOOTER}.",
    f"-----BEGIN CERTIFICATE-----\n{PEM_BODY_LINE}\n-----END CERTIFICATE-----",
]


def mask_marked_text(marked: str) -> str:
    before, _, rest = marked.partition("«")
    secret, _, after = rest.partition("»")
    return before + "".join(c if c == "\n" else MASK_CHARACTER for c in secret) + after


@pytest.mark.parametrize("marked", SECRETS)
def test_exactly_the_secret_is_masked(marked: str) -> None:
    assert mask_secrets(remove_markers(marked)) == mask_marked_text(marked)


def test_every_line_of_a_yaml_block_is_masked() -> None:
    assert mask_secrets("private_key: |\n  ab1\n  cd 2\nport: 1") == "private_key: |\n  •••\n  ••••\nport: 1"


def test_first_line_masks_secret_recognized_by_later_lines() -> None:
    assert set(
        extract_first_line(f"{PEM_BODY_LINE}\n{PEM_BODY_LINE}\n{PEM_FOOTER}\nwhy is this refused?", 400)
    ) == {MASK_CHARACTER}


@pytest.mark.parametrize("text", HARMLESS_TEXTS)
def test_harmless_text_is_unchanged(text: str) -> None:
    assert mask_secrets(text) == text


@pytest.mark.parametrize("filler", [" ", "\n"])
def test_secret_is_masked_at_any_offset(filler: str) -> None:
    key = f"{PEM_HEADER}«\n{(PEM_BODY_LINE + chr(10)) * 190}»{PEM_FOOTER}"
    for marked in (f"token=«{RANDOM_TOKEN * 100}»", key):
        for offset in (0, 4090, 8000, 16_380, 16_384, 32_760):
            padded = filler * offset + marked + filler * 5000
            assert mask_secrets(remove_markers(padded)) == mask_marked_text(padded)


@pytest.mark.parametrize("offset", range(16_374, 16_386))
def test_keyword_that_crosses_a_block_boundary_is_found(offset: int) -> None:
    marked = "\n" * offset + f"redis-cli -a «{RANDOM_TOKEN}» ping"
    assert mask_secrets(remove_markers(marked)) == mask_marked_text(marked)


def test_slice_inside_secret_is_masked() -> None:
    text = "x" * 100_000 + f" password={RANDOM_TOKEN} end"
    assert mask_secrets(text, 100_015, 100_025) == MASK_CHARACTER * 10


FRAGMENTS = st.one_of(
    st.sampled_from([remove_markers(marked) for marked in SECRETS] + HARMLESS_TEXTS),
    st.sampled_from([remove_markers(marked) for marked in load_texts("b_secrets.txt")]),
    st.sampled_from(
        ["password", "token", "=", ": ", '"', "'", "\\", "\n", " ", "-u ", "curl ", PEM_HEADER, PEM_FOOTER]
    ),
    st.builds(
        str.__mul__, st.sampled_from(["a", " ", "x1 ", PEM_BODY_LINE + "\n", "token="]), st.integers(1, 1400)
    ),
    st.text(max_size=5),
)


@given(st.lists(FRAGMENTS, max_size=25).map("".join), st.data())
def test_masked_slice_equals_slice_of_masked_text(text: str, data: st.DataObject) -> None:
    masked_full_text = mask_secrets(text)
    assert len(masked_full_text) == len(text)
    assert all(
        output_character == original_character
        or (output_character == MASK_CHARACTER and original_character != "\n")
        for output_character, original_character in zip(masked_full_text, text, strict=True)
    )
    for _ in range(8):
        start = data.draw(st.integers(0, len(text)))
        end = start + data.draw(st.sampled_from([0, 1, 7, 80, 5000]))
        assert mask_secrets(text, start, end) == masked_full_text[start:end]


def test_masking_slice_reads_bounded_context() -> None:
    class RecordingString(str):
        max_slice_length = 0

        def __getitem__(self, key):
            substring = super().__getitem__(key)
            RecordingString.max_slice_length = max(RecordingString.max_slice_length, len(substring))
            return substring

    assert MASK_CHARACTER in mask_secrets(
        RecordingString(f"{PEM_HEADER} token=abc123 " * 100_000), 2_000_000, 2_000_080
    )
    assert 0 < RecordingString.max_slice_length < 60_000


def test_plain_text_compiles_no_pattern() -> None:
    script = (
        "from oc_tui import masking; masking.mask_secrets('reload nginx on https://example.com:443');"
        "print(masking.compile_pattern.cache_info().currsize)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"0"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("curl -H 'Authorization: Bearer sk-abc…wxyz' https://example.com", True),
        ("export API_KEY=***", True),
        ("psql postgres://app:***@db.example.com", True),
        ("login --password '***'", True),
        ("echo '*** done ***'", False),
        ("rsync --include='photos/***' a b", False),
        ("echo 'Loading…'", False),
        (f"export API_KEY={RANDOM_TOKEN}", False),
    ],
)
def test_has_stored_redaction(command: str, expected: bool) -> None:
    assert has_stored_redaction(command) is expected
