import pytest

from gateway.memory.write.redact import redact, redact_json

RANDOM = "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1eF3hJ5"
PEM = "-----BEGIN RSA PRIVATE KEY-----\n" + f"{RANDOM}\n" * 3


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("use ", f"sk-proj-{RANDOM}", " now"),
        ("密钥是", f"sk-ant-api03-{RANDOM}", "。"),
        ("", f"sk_live_{RANDOM}", ""),
        ("id ", "AKIA" + "A1B2" * 4, "."),
        ("?key=", f"AIza{RANDOM}", "&q=1"),
        ("", f"ghp_{RANDOM}", ""),
        ("", f"github_pat_{RANDOM}", ""),
        ("", f"hf_{RANDOM}", ""),
        ("", f"xoxb-1234-{RANDOM}", ""),
        ("", f"mgk_{RANDOM}{RANDOM}", ""),
        ("", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}", ""),
        ("Authorization: Bearer ", RANDOM, "\n"),
        ("Authorization: Basic ", "dXNlcjpwYXNz", "\n"),
        ("postgres://app:", "p@ss:w0rd", "@db.example/x"),
        ("redis://:", "letmein", "@cache:6379"),
        ("export DB_PASSWORD=", "letmein", " && run"),
        ("AWS_SECRET_ACCESS_KEY=", f"{RANDOM}/+", "\n"),
        ('{"password": "', "correct horse", '"}'),
        ("client_secret = '", "abcdefgh", "'"),
        ("api_key: ", RANDOM, "\n"),
        ("password: ", "letmein", "\r\nuser: me"),
        ("password = ", "letmein", "\nuser = me"),
        ("mysql --password=", "letmein", " -u me"),
        ("My password is ", "hunter2", "."),
        ("密码是", "abc12345", "，别忘了"),
        ("The wifi password is ", "sunflower", "."),
        ("My weather API key is ", "9f3c1b7ad2e84f60" * 2, "."),
        ("the token for the bot was `", "Zx81-kq0_PpL2mmQ7aa", "`"),
        ("the password for the staging db is ", "Tr0ub4dor&3", ", by the way"),
        ('My passphrase is "', "correct horse battery", '".'),
        ("I changed my password to ", "Winter2027!", " yesterday"),
        ("log in as admin with password ", "s3cretive", " and look"),
        ("pw: ", "Zebra#77", "\n"),
        ("My PIN is ", "4821", "."),
        ("数据库密码改成了", "Qw3rty!9", "。"),
        ("psql --password ", "letmein", " -h db"),
        ("deploy --api-key '", "two words", "' --now"),
        ("gh auth --token=", "abcdefgh", ""),
        ("tool --db-password ", "letmein", ""),
        ("mysql -u root -p", "letmein", " shop"),
        ("sshpass -p ", "letmein", " ssh host"),
        ("docker login -u me -p ", "letmein", " registry.example"),
        ("redis-cli -h cache -a ", "letmein", " ping"),
        ("curl -s -u admin:", "letmein", " https://example.com"),
        ("CREATE USER app IDENTIFIED BY '", "letmein", "';"),
        ("ALTER ROLE app WITH PASSWORD '", "letmein", "';"),
        ("SECRET_KEY=", "changeme", ""),
        ("STRIPE_KEY=", RANDOM, ""),
        ("key:\n", f"{PEM}-----END RSA PRIVATE KEY-----", "\nthanks"),
        ("cut off:\n", PEM.rstrip(), "\nand so on"),
    ],
)
def test_secrets_go_and_the_rest_stays(before, secret, after):
    redacted = redact(before + secret + after)
    assert redacted.startswith(f"{before}[REDACTED: ")
    assert redacted.partition("]")[2] == after
    assert redact(redacted) == redacted


@pytest.mark.parametrize(
    "text",
    [
        "I forgot my password. The password is required.",
        "def login(password: str, token: Token) -> None:",
        "password = input('Password: ')",
        "connect(password=password, api_key=os.environ['KEY'])",
        "password = args.pw\n",
        "token = tokenizer.encode(text2)",
        "max_tokens=4096",
        "API_KEY=$OPENAI_API_KEY and TOKEN=<your token>",
        'api_key = "your-api-key"',
        "https://example.com:8080/a@b",
        "pip install sk-learn-compatible-estimators-package",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "The secret: patience and practice.",
        "PARTITION_KEY=tenant_id SORT_KEY=createdAt CACHE_KEY=users:v2",
        "SSH_KEY=~/.ssh/id_ed25519 MAX_OUTPUT_TOKEN=4096",
        "The password is wrong. My password is expired, and the password was reset.",
        "The password is stored in the vault. The password is 12 characters long.",
        "The password for staging is in 1Password",
        "The API key is in vault/team2/production/keys, and the token is 64 characters long",
        "Send the password to support.",
        "Pass the --password flag, or use --password-stdin or --token $TOKEN.",
        "usage: login --password PASSWORD --token <token>",
        "mysql -u root -p shop && mysql -P3306",
        "docker run --name mysql -p3306:3306 mysql",
        "curl -u admin:$PASSWORD https://example.com",
        "mkdir -p build && pin 1234",
    ],
)
def test_ordinary_text_is_untouched(text):
    assert redact(text) == text


def test_json_is_read_with_its_keys_and_inside_its_strings():
    call = {
        "name": "login",
        "input": {"password": "letmein"},
        "arguments": '{"cmd": "cd x\\nsshpass -p \\"letmein\\" ssh"}',
    }
    assert "letmein" not in str(redact_json(call))
    plain = {"name": "weather", "arguments": '{ "city" :  "Oslo" }', "max_tokens": 5}
    assert redact_json(plain) == plain
