"""The English and Mandarin words by which clauses of prose are sorted."""

import re
from dataclasses import dataclass

from .words import stem, words


@dataclass(frozen=True)
class Keywords:
    stems: frozenset[str]
    mandarin: re.Pattern[str]

    @classmethod
    def of(cls, english: str, mandarin: str) -> "Keywords":
        longest_first = sorted(mandarin.split(), key=len, reverse=True)
        return cls(frozenset(map(stem, english.split())), re.compile("|".join(longest_first)))

    def found(self, text: str) -> list[str]:
        english = [each for each in map(stem, words(text)) if each in self.stems]
        return english + self.mandarin.findall(text)


SINGING = Keywords.of("sing sang sung croon chant rap belt", "唱 吟")
SINGERS = Keywords.of("singer vocalist choir chorus soprano tenor rapper", "歌手 合唱")
SPEAKING = Keywords.of(
    "say said speak spoke talk ask reply replies replied tell told shout yell whisper murmur "
    "mutter announce narrate narration narrator exclaim explain greet voice voiceover speech "
    "dialogue dialog conversation",
    "说 讲 问 答 喊 告诉 低语 宣布 旁白 嗓音 语气",
)
SPEAKING_OF_PEOPLE = Keywords.of("answer add respond call cries", "呼唤")  # not of owls or machines
# How a thing sounds, or how a speaker is, rather than what sounds.
MANNER = Keywords.of(
    "sound noise loud soft quiet faint gentle heavy light distant far near nearby close slow fast "
    "steady steadily loudly softly quietly gently slowly quickly last tone accent pitch pace "
    "manner pause smile smiling look turn nod view he she they his her their someone person",
    "他 她 声音 语调 口音 轻声 大声 地",
)
PEOPLE = Keywords.of(
    "man woman boy girl child kid lady gentleman mother father son daughter brother sister friend "
    "narrator announcer host guide teacher student doctor captain clerk waiter driver reporter "
    "officer customer singer",
    "男人 女人 男子 女子 男孩 女孩 孩子 女士 先生 老人 妈妈 爸爸 母亲 父亲 朋友 老师 学生 医生 "
    "导游 主持人 记者 司机 歌手",
)
# Music, unless the clause names another sound: rain drums, and a bird has a song.
PERHAPS_MUSIC = Keywords.of("tune song string drum organ band chord", "歌曲")
# In the order in which they claim a clause.
SOUNDS = {
    "music": Keywords.of(
        "music musical melody melodies piano guitar violin cello flute trumpet saxophone synth "
        "synthesizer harp orchestra orchestral jazz techno percussion instrumental soundtrack "
        "accompaniment ukulele banjo",
        "音乐 乐曲 旋律 曲 钢琴 吉他 提琴 鼓点 鼓声 笛子 古筝 二胡 琵琶 乐队 爵士 摇滚 伴奏 配乐",
    ),
    "ambience": Keywords.of(
        "rain rainfall raindrop drizzle downpour wind breeze gale gust wave sea ocean surf beach "
        "river stream waterfall forest jungle bird birdsong songbird sparrow cricket insect "
        "traffic street city crowd cafe café restaurant market fire campfire fireplace flame "
        "ambience ambient chatter",
        "雨 风 海浪 海边 河 溪 瀑布 森林 鸟 蟋蟀 虫鸣 蝉 车流 街 人群 咖啡馆 餐厅 市场 篝火 环境",
    ),
    "sfx": Keywords.of(
        "thunder thunderclap thunderstorm bell chime knock footstep step alarm beep buzzer siren "
        "ambulance clock tick phone telephone ringtone applause clap engine motor car truck train "
        "horn honk dog bark cat meow slam crash bang explosion explode gunshot shatter creak "
        "splash drip click rustle laugh laughter cough scream whistle ring buzz thud roar growl "
        "helicopter typing rumble sizzle sizzling clank clatter rattle hiss thump scrape squeak "
        "howl hoot whale frog",
        "雷 钟 铃 敲 脚步 警报 警笛 闹钟 滴答 电话 掌声 鼓掌 引擎 发动机 汽车 火车 喇叭 狗 猫 "
        "关门 开门 爆炸 枪 碎 水滴 笑声 咳嗽 尖叫 口哨 轰鸣",
    ),
    "texture": Keywords.of(
        "reverb reverberant echo echoes muffled distorted recording microphone mic mono stereo "
        "compressed crisp tinny",
        "混响 回声 录音 失真 音质 闷",
    ),
}
