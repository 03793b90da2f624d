import pytest

from gateway.memory.write.redact import redact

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
    ],
)
def test_ordinary_text_is_untouched(text):
    assert redact(text) == text
