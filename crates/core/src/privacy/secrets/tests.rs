//! Tables of secrets that must be detected, and of ordinary text that must not be.

use proptest::prelude::*;

use super::*;

const RANDOM: &str = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8";

fn find_values(text: &str) -> Vec<&str> {
    find_secrets(text).into_iter().map(|range| &text[range]).collect()
}

/// Parses a table: one case on each line, with `⏎` for a line break.
fn parse_cases(table: &str) -> impl Iterator<Item = String> {
    table.lines().filter(|line| !line.is_empty()).map(|line| line.replace('⏎', "\n"))
}

/// Asserts that each of `values` is the only secret in each case of `table`, where it replaces `§`.
#[track_caller]
fn assert_detected(table: &str, values: &[&str]) {
    let mut failures = Vec::new();
    for case in parse_cases(table) {
        for value in values {
            let text = case.replace('§', value);
            if find_values(&text) != [*value] {
                failures.push(format!("{text:?}: {:?}", find_values(&text)));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Contexts in which even a dictionary word is a password.
const PASSWORD_CONTEXTS: &str = r#"
export DB_PASSWORD=§ && run
A=1⏎SMTP_PASS=§⏎B=2
MYSQL_PWD=§ mysql
PGPASSWORD='§' psql
      POSTGRES_PASSWORD: §
database:⏎  password: §⏎  port: 5432
    12→  password: §
SMTP_PASS: §
spring.datasource.password=§
[client]⏎password = §⏎
password = "§"
{"password": "§", "n": 1}
{\"client_secret\":\"§\"}
{\\\"password\\\": \\\"§\\\"}
'password' => '§',
password := "§"
var password string = "§"
password: str = "§"
val dbPassword: String = "§"
const apiKey: string = "§";
const API_KEY: &'static str = "§";
char password[] = "§";
#define WIFI_PASSWORD "§"
os.environ["API_KEY"] = "§"
os.getenv("DB_PASSWORD", "§")
config("DB_PASSWORD", default="§")
define('DB_PASSWORD', '§');
process.env.JWT_SECRET || '§'
env::var("DB_PASSWORD").unwrap_or("§")
${DB_PASSWORD:-§}
dataSource.setPassword("§");
connect(user="app", password="§")
- name: DB_PASSWORD⏎  value: §
- name: DB_PASSWORD⏎  value: "§"⏎- name: PORT
  7→  - name: DB_PASSWORD⏎  8→    value: "§"
- name: DB_PASSWORD\n  value: \"§\"\n
{"name": "DB_PASSWORD", "value": "§"}
{⏎  "Key": "DB_PASSWORD",⏎  "Value": "§"⏎}
{\"name\":\"DB_PASSWORD\",\"value\":\"§\"}
{"value": "§", "name": "DB_PASSWORD"}
variable "db_password" {⏎  type = string⏎  default = "§"⏎}
<password>§</password>
<db:Password type="plain">§</db:Password>
<password><![CDATA[§]]></password>
<key>Password</key>⏎<string>§</string>
<add key="DB_PASSWORD" value="§"/>
ENV API_KEY §
ENV DB_PASSWORD=§
postgres://app:§@db.example.com/shop
Server=db;Pwd=§;Port=1
Server=db;Password=§;User Id=app
GET /login?password=§&page=2
mysql -u root -p§ shop
mysqldump --password=§ shop
psql --password § --host db
redis-cli -h db -a § ping
mongosh -u app -p § shop
sqlcmd -S db -U sa -P '§'
sshpass -p § ssh host
docker login -u me -p § host
curl -s \⏎  -u admin:§ https://example.com
requirepass §
machine api.example.com login me password §
machine api.example.com⏎  login me⏎  password §
ALTER USER app WITH PASSWORD '§';
create user app with password '§';
CREATE USER app IDENTIFIED BY '§';
ALTER USER app IDENTIFIED WITH caching_sha2_password BY '§';
The password is `§`
- value: §⏎  name: DB_PASSWORD
- name: DB_PASSWORD⏎  # production⏎  value: §
password = """§"""
ENV.fetch("DB_PASSWORD") { "§" }
DriverManager.getConnection(getUrl(a, "b,c"), "root", "§");
mysqli_connect("localhost", "root", "§", "shop");
new NetworkCredential("svc", "§")
jwt.sign({ id, role }, "§")
root:§@tcp(127.0.0.1:3306)/shop
jdbc:oracle:thin:scott/§@db:1521:orcl
sqlplus -s scott/§@orcl
db.example.com:5432:shop:admin:§
psql "host=db user=app password=§"
echo "§" | docker login -u me --password-stdin
echo § | sudo -S apt update
echo 'root:§' | chpasswd
ConvertTo-SecureString "§" -AsPlainText -Force
curl --user=me:§ https://example.com
ldapsearch -x -D cn=admin -w §
htpasswd -b .htpasswd alice §
htpasswd -nbB alice §
mosquitto_pub -h broker -u me -P § -t topic
smbclient //server/share -U alice%§
unzip -P § a.zip
SET PASSWORD FOR 'app'@'%' = '§';
ansible_become_pass: §
adminPw: §
"#;

/// Contexts in which a value with a digit is a password.
const PROSE_CONTEXTS: &str = r#"
my password: §
the password is §.
The password for the staging database is §, thanks
I changed the password to §
log in with user admin and password §
**Password:** §
requests.get(url, auth=("admin", "§"))
java -Dspring.datasource.password=§ -jar app.jar
kubectl create secret generic db --from-literal=password=§
if (password === "§") {
<property name="password" value="§"/>
<entry key="db.password">§</entry>
密码：§
数据库密码是§，请登录
パスワードは§です
비밀번호: §
Пароль: §
Das Passwort ist §
contraseña: §
mot de passe : §
{"Name": "/prod/db/password", "Type": "SecureString", "Value": "§"}
let password = String::from("§");
builder.password("§")
await page.fill('#password', '§');
{:password "§"}
storePassword '§'
smtp.login("me@example.com", "§")
{ user: 'app', pass: '§' }
const pw = "§";
PWD=§;UID=sa
"#;

/// Contexts in which a random value is a secret.
const CREDENTIAL_CONTEXTS: &str = r#"
STRIPE_KEY = "§"
GITHUB_TOKEN_CI=§
API_KEY_PROD=§
SERVICE_TOKEN_DEPLOY=§
AZURE_DEVOPS_PAT=§
token: §
const token = '§';
{ privateKey: '§' }
const apiKey =⏎  "§";
api_key: >-⏎  §⏎
secret_key_base: §
key = SecretStr(x); api_key = SecretStr("§")
let secret: Vec<u8> = decode("§");
aws_secret_access_key = §
aws configure set aws_secret_access_key §
gh secret set API_TOKEN --body §
//registry.npmjs.org/:_authToken=§
{"auths": {"registry.example.com": {"auth": "§"}}}
users:⏎- user:⏎    token: §
Authorization: Bearer §.
Authorization: ApiKey §
-H 'Authorization: Token §'
{"Authorization": "§"}
headers.set("Authorization", "Bot §")
-H "X-Api-Key: §"
req.Header.Set("X-Api-Key", "§")
Cookie: sessionid=§
Cookie: theme=dark; connect.sid=§; lang=en
Set-Cookie: JSESSIONID=§; Path=/; HttpOnly
GET /x?access_token=§&page=2
AccountName=shop;AccountKey=§;EndpointSuffix=core.windows.net
deploy --token § --force
https://shop.blob.core.windows.net/a?sv=2024&sig=§
API key: §
my api key is §.
Here is the token:⏎⏎§
use the token § for it
| API_KEY | § |
API_KEYS=§
api_keys = ["first", "§"]
SESSION_SALT=§
Unseal Key 1: §
vault login §
kind: Secret⏎metadata:⏎  uid: 9f86d081884c7d659a2f⏎stringData:⏎  stripe: §
curl -b 'PHPSESSID=§' https://example.com
cookies={"theme": "dark", "sessionid": "§"}
{"name": "sessionid", "value": "§"}
https://§@github.com/org/repo.git
https://maps.googleapis.com/maps?key=§
"#;

const ORDINARY_TEXT: &str = r#"
function checkTicket(idToken: string): Promise<Ticket> {
load(view: Panel, token: CancellationToken): Thenable<void>
interface Signer { privateKey: Uint8Array; }
  privateKey: Uint8Array
  secretKey: Ed25519SecretKey
  password: string
  password: Optional[str] = None
    password: SecretStr
pub api_key: Option<String>,
fn login(password: &str) -> Result<Token> {
password VARCHAR(255) NOT NULL,
if (typeof body.accessToken === 'string' && ready) {
const settings = { API_TOKEN: options?.serviceToken ?? '' };
send({ userPrivateKey: account.keypair!.privateKey, retries });
const SECRET = process.env.APP_E2E_SECRET ?? '';
const ed25519Seed = derive(); return { privateKey: ed25519Seed };
let token = get_token(user); password: string; secret = config.api_secret
connect(user=user, password=db_password)
self.password = password
password = request.form["password"]
password: hashedPassword,
  password: z.string().min(8),
const password = await bcrypt.hash(input, 10);
API_KEY=os.getenv(name)⏎TOKEN=$(cat file)
API_KEY=$API_KEY TOKEN=<your token> PASSWORD=********
API_KEY=your_api_key_here
OPENAI_API_KEY=sk-...
GITHUB_TOKEN=ghp_xxxxxxxxxxxxxxxxxxxx
STRIPE_SECRET_KEY=sk_test_your_key_here
password: "{{ vault_db_password }}"
token: ${{ secrets.GITHUB_TOKEN }}
API_KEY=⏎DATABASE_URL=sqlite3
grep '^MAIL_SECRET=' app/.env | cut -d= -f2 | tr -d ' '
sed 's/PASSWORD=.*/PASSWORD=hidden/'
: "${MAIL_API_KEY:?MAIL_API_KEY must be set}"
{"input_cost_per_token": 0.000003}
Unexpected token: identifier; max_token = 100000; use Bearer authentication-scheme
input("Password: ") + label("token:", "other")
labels[token] = "keyword"; Trying private key: /home/me/.ssh/id_rsa
{ password: "Password is required", apiKey: "API key" }
const ACCESS_TOKEN = "access_token";
apiKey: "test-api-key"
secret: "JWT_SECRET"
type={visible ? "password" : "textarea"}
["password", "username"].forEach(check)
<label for="password">Passphrase</label>
<input type="password" name="password" value={password} />
- name: DB_PASSWORD⏎  valueFrom:⏎    secretKeyRef:⏎      name: db⏎      key: password
- name: PORT⏎  value: primary1⏎- name: DB_PASSWORD⏎  valueFrom: x
secretName: shop-tls-2024
credentials: "include"
{ "password": "Passwort", "showPassword": "Reveal" }
tokens.TokenSet{AccessToken: "exchanged"}
const environmentPassword = yield* Env.password
{"key":"/private/var/folders/5g/w6qvhr890pxfz9sg1l0d5c0r0000gn/T/tmpAb12"}
DB_PASSWORD=&lt;secret&gt;
pass --password option to it
the password is incorrect, so run mysql -u root -p shop
The password is stored in bcrypt2 format
Enter a password (8-64 characters)
docker run --name mongo -p 27017:27017 mongo
ORIG_PWD=/home/me/shop⏎SECRET_MANAGER_REGION=us-east-1⏎S3_KEY=reports/2024/q1.csv⏎SSH_KEY=~/.ssh/id_ed25519
PASSWORD_RESET_URL=https://a.example/1⏎MAX_KEY_SIZE=1048576⏎PASS_MARKER="all tests passed"
SORT_KEY=created_at⏎SSH_KEY_PATH=/home/me/id_2⏎OLDPWD=/home/me⏎PWD=/home/me⏎TOKEN=%TOKEN_VALUE%
publicKey: "a1B2c3D4e5F6g7H8i9J0k1L2m3N4"
{"key": "3f2a9c1e-77b0-4d5e-9a41-0c6d2e8b5f17"}
cacheKey = "9f86d081884c7d659a2feaa0c55ad015"
token: "0x6B175474E89094C44Da98b954EedeAC495271d0F"
--- PASS: TestLogin2FA (0.00s)
author: a1b2c3d4e5f6a7b8
postgres://app:${DB_PASSWORD}@db and http://localhost:8080/a@b
postgres://user:password@localhost/db
http://localhost:port/@vite/client and http://[::1]:80/a@b
Authorization: Bearer ${token}
Authorization: Bearer YOUR_ACCESS_TOKEN
Cookie: theme=dark; lang=en
the task-management-service-2024-backend and sk-learn-is-a-library-for-things
each row is identified by `customer_id`
密码：必须包含数字
connect(password=db_password2, user=user)
self.password = password1
password: newPassword2,
label = ok ? password : fallback2
password: Argon2Hash⏎password: PBKDF2⏎password: Types.String!
password = args⏎secret = config
    password = candidate
imagePullSecret: regcred⏎secret: my-app-tls
arn:aws:secretsmanager:us-east-1:123456789012:secret:db-AbCdEf
{"confirmPassword": "Confirm", "password": "Wachtwoord"}
{ password: "required|min:8|confirmed" }, { password: 'mdi:lock' }
password: "must contain eight characters"
password: 600000
SHADOW_PASS=forward
{ pass: 12, token: accessToken2!, mnemonic: "addi" }
kind: ConfigMap⏎data:⏎  a: YWRtaW4=⏎---⏎kind: Secret⏎---⏎data:⏎  b: YWRtaW4=
src/main.rs:5432:17:warning:unused
echo "$TOKEN" | docker login --password-stdin
echo done | tee log && sudo -S ls
with_encryption_key("not-base64!!!")
grep archive.zip -P pattern
{"sessionId": "3f2a9c1e-77b0-4d5e-9a41-0c6d2e8b5f17"}
"#;

#[test]
fn detects_weak_passwords_where_the_syntax_is_unambiguous() {
    assert_detected(PASSWORD_CONTEXTS, &["letmein", "hunter22", "Tr0ub4dor3", "Zq7mK2xV9pLw4Rt8"]);
}

#[test]
fn detects_passwords_in_prose() {
    assert_detected(PROSE_CONTEXTS, &["hunter22", "Summer2024!", "Zq7mK2xV9pLw4Rt8"]);
}

#[test]
fn detects_random_credentials() {
    let values = ["Zq7mK2xV9pLw4Rt8", "9f86d081884c7d659a2feaa0c55ad015", "3f2a9c1e-77b0-4d5e-9a41-0c6d2e8b5f17"];
    assert_detected(CREDENTIAL_CONTEXTS, &values);
}

#[test]
fn detects_values_that_contain_punctuation() {
    let table = "password: §\nexport DB_PASSWORD=§\nSECRET_KEY=§⏎B=2\n{\"password\": \"§\"}";
    let values = ["k2(Zq7mK2xV9pLw4Rt8", "abc123&Zq7mK2xV9pLw", "%ab&Tr0ub4,rest", "P@ssw0rd!", "base64:a1B2+c3/D4="];
    assert_detected(table, &values);
    assert_detected("DB_PASSWORD=§", &["john.doe1987", "secret", "123456"]);
    assert_detected("password=§\nDB_PASSWORD = §\npassword: §", &["password1"]);
    assert_detected("SECRET_KEY = '§'", &["super-secret-key"]);
    assert_detected("redis://:§@[::1]:6379", &["p@ss:wörd", "wJalr/K7MD+ENG"]);
    assert_detected("-H 'Authorization: Basic §'", &["dXNlcjpwYXNz"]);
    assert_detected("client-key-data: §", &["LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBLRVktLS0tLQo="]);
    assert_detected("DB_PASSWORD=\"§\"\npassphrase: '§'", &["correct horse battery staple"]);
}

#[test]
fn detects_passwords_that_resemble_code_or_placeholders() {
    let values = [
        "$ummer2024!",
        "Blue.Horse!",
        "Tr0ub(4dor",
        "aK3.*x9(?Qz7LmW2",
        "+Winter24x",
        "ComeHere2024!",
        "NotMyDog2024!",
        "Summer.Rain2024x",
    ];
    assert_detected("DB_PASSWORD=§\npassword: §\npassword = '§'", &values);
    assert_detected("password = '§'", &["pässwörtchen", "correct horse battery staple"]);
    assert_detected("pass: §\npwd: §\npw: §\ntoken=\"§\"", &["Wintbcd24!x"]);
}

#[test]
fn detects_seed_phrases_and_encoded_kubernetes_values() {
    assert_detected("MNEMONIC=\"§\"", &[&["ripple lunar fabric orbit"; 3].join(" ")]);
    let table =
        "kind: Secret⏎data:⏎  url: §\napiVersion: v1⏎data:⏎  url: §⏎kind: Secret\n 9→kind: Secret⏎10→data:⏎11→  url: §";
    assert_detected(table, &["bGV0bWVpbg=="]);
}

#[test]
fn ignores_ordinary_code_and_prose() {
    let cases = parse_cases(ORDINARY_TEXT).filter(|text| !find_secrets(text).is_empty());
    let failures: Vec<_> = cases.map(|text| format!("{text:?}: {:?}", find_values(&text))).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn detects_provider_tokens_at_any_boundary() {
    let prefixes =
        "sk- sk-ant-api03- sk-proj- sk_live_ ghp_ github_pat_ glpat- xoxb- AIza hf_ npm_ hvs. lin_api_ glsa_ re_";
    let mut tokens: Vec<_> = prefixes.split(' ').map(|prefix| format!("{prefix}{RANDOM}")).collect();
    tokens.extend([format!("AKIA{}", "IOSFODNN7EXAMPL3"), format!("eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}")]);
    let table = "§\nuse §. Thanks\n密钥§\nline\\n§\n\"§\"\nq%3D§\nbackup_§";
    assert_detected(table, &Vec::from_iter(tokens.iter().map(String::as_str)));
    for offset in 0..130 {
        assert_detected(&format!("{} §", "x".repeat(offset)), &[&tokens[0], "xoxb-1234567890"]);
    }
    assert_detected("use § now", &[&format!("1//0g{RANDOM}")]);
    assert_detected("https://hooks.slack.com/services/§", &[&format!("T01/B02/{RANDOM}")]);
}

#[test]
fn detects_a_whole_private_key_when_numbered_or_truncated() {
    let (header, footer) = (format!("-----BEGIN RSA {} KEY-----", "PRIVATE"), "-----END RSA PRIVATE KEY-----");
    let keys = [format!("{header}\n2\t{RANDOM}\n3\tab==\n{footer}"), format!("{header}\n{RANDOM}\n{RANDOM}")];
    assert_detected("here: §⏎and more", &[&keys[0], &keys[1]]);
    assert_eq!(find_values(&format!("the file starts with {header} and ends with {footer}")), [""; 0]);
}

#[test]
fn nearly_all_generated_strings_count_as_random() {
    let characters: Vec<_> = ('0'..='9').chain('a'..='z').chain('A'..='Z').chain(['-', '_']).collect();
    let mut state = 1_u64;
    let mut next_index = |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % limit
    };
    for (alphabet_size, length, max_miss_count) in
        [(16, 16, 5), (16, 32, 0), (36, 20, 10), (36, 32, 2), (62, 12, 20), (62, 16, 5), (64, 32, 2)]
    {
        let values = (0..1000).map(|_| String::from_iter((0..length).map(|_| characters[next_index(alphabet_size)])));
        let misses: Vec<_> = values.filter(|value| !is_random(value)).collect();
        assert!(misses.len() <= max_miss_count, "{misses:?}");
    }
}

#[test]
fn only_distinctive_values_are_masked_where_they_repeat() {
    for value in ["hunter2", "Zq7mK2xV9pLw4Rt8", "correcthorsebattery", "correct-horse-battery-staple"] {
        assert!(is_distinctive(value), "{value}");
    }
    for value in ["postgres", "shop_user", "123456", "Uint8Array", "dev-secret-key-for-local-use"] {
        assert!(!is_distinctive(value), "{value}");
    }
}

proptest! {
    #[test]
    fn ranges_are_sorted_disjoint_and_on_character_boundaries(
        text in r#"(token|PASSWORD|password|://|--secret |sk-|Cookie|curl |mysql|pw=|kind: Secret|jwt.sign|echo |sudo -S |@tcp|:5432:| -[up]|密码|name|value| is |Authorization|[=:@ "'\\a1é密“<>(),;\n]|abc123é|Zq7mK2xV9pLw4Rt8){0,30}"#
    ) {
        let ranges = find_secrets(&text);
        prop_assert!(ranges.iter().all(|range| text.get(range.clone()).is_some()));
        prop_assert!(ranges.windows(2).all(|pair| pair[0].end < pair[1].start));
    }
}
