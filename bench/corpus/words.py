"""Word salad with the statistics of real text."""

import math
import string
import uuid
from collections.abc import Sequence
from random import Random
from typing import Any

Json = dict[str, Any]
Millis = int

GLUE = """the to and a of in is it that for this with on i we not be so as but now you if from are
can at an when by then all there should will or which was has no do one only also what why how
into after before each still does have more any same because instead other here again both where
just new first its them than without would these already need make use see""".split()

TERMS = """file test error function code run change add fix check build data config value type
return call update read user request line path name server list time string module create write
version output set key field result response method class table query default case log issue
command remove import message state client handler index package script service cache database
branch commit option token schema parse model event item session route thread memory load start
missing empty object array input endpoint status deploy timeout retry connection migration
docker component render async queue worker lock stream buffer header body port host socket
environment variable dependency library interface struct loop format validate handle merge
refactor rename delete install compile lint debug trace metric alert pipeline container cluster
bucket policy role permission auth login account order payment invoice customer cart price
search filter sort page limit offset batch job task schedule upload download image button form
layout style theme hook context provider store action column row record transaction rollback
backup replica shard latency throughput benchmark profile leak race deadlock flaky fixture mock
assert coverage snapshot release tag patch diff review comment document example template
wrapper adapter plugin middleware proxy gateway certificate signature hash encode decode
serialize unicode locale timezone timestamp duration interval threshold overflow pointer
iterator generic trait closure callback promise channel signal process daemon shell terminal
directory symlink archive compress checksum webhook notification email subscription tenant
kubernetes terraform postgres redis kafka nginx lambda react python rust typescript graphql
failing passed expected returns calls uses added updated changed running reading writing tests
files errors values requests changes lines users fields results slow broken stale invalid""".split()

CHINESE = """的 这个 我 请 帮我 一下 在 是 了 问题 代码 文件 测试 为什么 需要 可以 修改 错误 配置
函数 数据 然后 没有 检查 运行 接口 返回 用户 服务 数据库 添加 删除 日志 部署 失败 请求 缓存 参数
模块 页面 优化 性能 实现 功能 逻辑 版本 依赖 分支 提交 合并 脚本 环境 变量 权限 登录 订单 支付
查询 索引 迁移 超时 重试 连接 队列 线程 内存 泄漏 容器 集群 监控 告警 文档 示例 重构 类型 字段
结果 输出 输入 格式 解析 编译 安装 升级 回滚 备份 网络 证书 代理 路由 组件 样式 按钮 表单 列表
分页 排序 过滤 搜索 上传 下载 图片 消息 通知 任务 定时 并发 事务 死锁 异常 处理 原因 方案 确认
已经 还是 但是 如果 应该 现在 之前 之后 所有 每次 总是 偶尔 直接 继续 重新 看看 分析 解释""".split()

# No character of these is in CHINESE, and each is two dictionary words.
CHINESE_NEEDLES = ("琥珀灯塔", "翡翠罗盘", "珊瑚钟楼", "琉璃风筝", "玛瑙帆船", "水晶海螺")

# No "z" or "q" here, so that no invented word comes near a needle.
SYLLABLES = [
    onset + vowel + coda
    for coda in ("", "n", "r", "s", "l", "t")
    for vowel in "aeiou"
    for onset in "b c d f g h k l m n p r s t v w st tr pl ch".split()
]

# Each %s takes an identifier.
CODE_LINES = {
    "py": """def %s(self, %s, %s=None):|    %s = %s.%s(%s)|    if not %s:|        return %s|
|    for %s in self.%s:|        raise %s(f"bad {%s}")|from %s import %s|    self.%s = %s|
class %s(%s):|        %s.append(%s["%s"])|    # %s %s before %s|    assert %s == %s""",
    "ts": """export async function %s(%s: %s) {|  const %s = await %s.%s(%s);|  if (!%s) {|  }|}|
    return { %s, %s };|import { %s } from "./%s";|  %s?: string;|  // %s %s when %s|
  expect(%s.%s).toEqual(%s);|    throw new Error(`no ${%s}`);|  %s.map((%s) => %s.%s);""",
    "rs": """pub fn %s(&self, %s: &%s) -> Result<%s> {|    let %s = self.%s(%s)?;|    }|}|
    if let Some(%s) = %s.get(&%s) {|        return Ok(%s);|use crate::%s::%s;|    pub %s: u64,|
/// %s the %s of a %s.|impl %s for %s {|    assert_eq!(%s.len(), %s);|    match %s.%s() {""",
    "go": """func (s *%s) %s(ctx context.Context, %s string) error {|\t%s, err := s.%s(ctx, %s)|}|
\tif err != nil {|\t\treturn fmt.Errorf("%s: %%w", err)|\t}|type %s struct {|\tdefer %s.Close()|
\t%s int64 `json:"%s"`|// %s returns the %s for %s.|\tfor _, %s := range %s.%s {""",
}


def invented_word(rank: int) -> str:
    """Spell any rank as its own word; rarer words come out longer."""
    syllables = []
    while rank:
        rank, digit = divmod(rank, len(SYLLABLES))
        syllables.append(SYLLABLES[digit])
    return "".join(syllables)


def zipf_table(words: Sequence[str], slots: int, shift: float) -> list[str]:
    """Repeat each word in proportion to 1/rank, so that a uniform draw is a Zipfian one."""
    weights = [1 / (rank + shift) for rank in range(len(words))]
    scale = slots / sum(weights)
    return [word for word, weight in zip(words, weights, strict=True) for _ in range(round(weight * scale))]


HEAD_WORDS = 12_000
NOUNS = TERMS + [invented_word(len(SYLLABLES) + rank * 7) for rank in range(HEAD_WORDS)]
NOUN_TABLE = zipf_table(NOUNS, 150_000, shift=12)
PROSE_TABLE = NOUN_TABLE + zipf_table(GLUE, 130_000, shift=2)
CHINESE_TABLE = zipf_table(CHINESE, 5_000, shift=4)


class Dice(Random):
    """A seeded source of the small things that sessions are made of."""

    def heavy(self, median: float, sigma: float, most: int) -> int:
        return max(1, min(most, round(self.lognormvariate(math.log(median), sigma))))

    def hex(self, digits: int) -> str:
        return f"{self.getrandbits(4 * digits):0{digits}x}"

    def base62(self, length: int) -> str:
        return "".join(self.choices(string.ascii_letters + string.digits, k=length))

    def uuid4(self) -> str:
        return str(uuid.UUID(int=self.getrandbits(128), version=4))

    def uuid7(self, at: Millis) -> str:
        return str(uuid.UUID(f"{at:012x}7{self.hex(3)}{self.choice('89ab')}{self.hex(15)}"))

    def rare_word(self) -> str:
        """Draw from beyond the tables. The tail has no end, so the vocabulary keeps growing."""
        return invented_word(int(8 * HEAD_WORDS * self.paretovariate(0.9)))

    def needle_word(self) -> str:
        pairs = (self.choice("aeiou") + self.choice("bdfgjkmpvxz") for _ in range(4))
        return "zq" + "".join(pairs)

    def identifier(self) -> str:
        parts = self.choices(NOUN_TABLE, k=self.choice((1, 2, 2, 2, 3)))
        if self.random() < 0.03:
            parts[-1] = self.rare_word()
        style = self.random()
        if style < 0.5:
            return "_".join(parts)
        if style < 0.8:
            return parts[0] + "".join(part.title() for part in parts[1:])
        return "".join(part.title() for part in parts)
