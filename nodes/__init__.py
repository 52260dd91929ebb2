"""The nodes. Each declares its sockets, calls `core` or `host`, and wraps the result."""

from comfy_api.latest import ComfyExtension, io

from .captions import CaptionEncode, ProseToCaption, StructuredCaption
from .carriers import CarrierCapture, LoadCarriers, SaveCarriers
from .edits import EditTake, FinishEdit, JoinRetakes
from .encoding import EncodeScene, LoadEncodedScene, SaveEncodedScene
from .host import folders, routes
from .material import Footage, LockStems
from .mechanisms import CarrierReplay, EntityRouter, SceneBroadcast, SceneGather
from .mixer import StemMixer
from .sampling import Preflight, SceneSigmas, StemGuider
from .scene import EmptySceneLatent, SceneNode, SourceNode
from .sound import APGGuider, CPEMoEDiTLoader, RoutingPlot, SoundSigmas
from .sound_latents import EmptySoundLatent, InpaintSoundLatent, SpliceSound
from .sound_scene import EncodeSoundScene, RenderSoundScene
from .stems import CheckStems, DecodeStems, SaveStems
from .takes import LoadTake, MakeTake, SaveTake
from .tracking import TrackEntities
from .training import PrepareTrainingData
from .video_starter import VideoStarterLoader


class Stemweave(ComfyExtension):
    async def on_load(self) -> None:
        folders.register()
        routes.register()

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [
            SourceNode,
            SceneNode,
            EncodeScene,
            SaveEncodedScene,
            LoadEncodedScene,
            EmptySceneLatent,
            VideoStarterLoader,
            Preflight,
            SceneSigmas,
            StemGuider,
            CarrierCapture,
            SaveCarriers,
            LoadCarriers,
            CarrierReplay,
            SceneGather,
            SceneBroadcast,
            EntityRouter,
            TrackEntities,
            Footage,
            LockStems,
            MakeTake,
            SaveTake,
            LoadTake,
            EditTake,
            JoinRetakes,
            FinishEdit,
            DecodeStems,
            CheckStems,
            StemMixer,
            SaveStems,
            StructuredCaption,
            ProseToCaption,
            CaptionEncode,
            CPEMoEDiTLoader,
            SoundSigmas,
            APGGuider,
            RoutingPlot,
            EmptySoundLatent,
            InpaintSoundLatent,
            SpliceSound,
            EncodeSoundScene,
            RenderSoundScene,
            PrepareTrainingData,
        ]
