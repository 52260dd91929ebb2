# The scenes of `bench soundwich --model ltx-2.5`. Each lasts 10 s at 768×448.
- name: bakery
  picture: {prompt: "A small bakery, one steady shot. A baker on the left hands a loaf to a boy on the right."}
  sources:
    - {name: baker, kind: female_speech, prompt: 'a warm woman says "Careful, it is still hot"', windows: 0.8-3, box: [0, 0, 0.5, 1]}
    - {name: boy, kind: child_speech, prompt: 'a boy says "Can I eat the end on the way"', windows: 4.5-7, box: [0.5, 0, 1, 1]}
    - {name: door, kind: bell, prompt: a shop bell jingles, windows: 8-9.2}
- name: garage
  picture: {prompt: "A garage, one steady shot. A mechanic stands on the left, and a motorcycle on the right."}
  sources:
    - {name: mechanic, kind: male_speech, prompt: 'a gruff man says "Right, try it now"', windows: 0.5-2.5, box: [0, 0, 0.45, 1]}
    - {name: motorcycle, kind: engine, prompt: a motorcycle engine starts and revs, windows: 3.5-8, box: [0.45, 0.2, 1, 1]}
- name: porch
  picture: {prompt: "A wooden porch, one steady shot. A dog sits on the left, and a cat on the right."}
  sources:
    - {name: dog, kind: dog, prompt: a large dog barks, windows: "1-2.5, 7-8.5", box: [0, 0, 0.5, 1]}
    - {name: cat, kind: cat, prompt: a cat meows, windows: 4-5.5, box: [0.5, 0, 1, 1]}
- name: lighthouse
  picture: {prompt: "Inside a lighthouse at night, one steady shot. An old keeper on the left speaks into a radio."}
  sources:
    - {name: alarm, kind: alarm, prompt: a radio alarm beeps, windows: 0.5-2.5}
    - {name: keeper, kind: male_speech, prompt: 'an old man says "I can see your lights, keep north"', windows: 4-7.5, box: [0, 0, 0.6, 1]}
    - {name: wind, prompt: wind howls outside, in_scene: false, gain: 0.3}
- name: corridor
  picture: {prompt: "A hotel corridor, one steady shot. A porter walks to a door and knocks."}
  sources:
    - {name: steps, kind: footsteps, prompt: footsteps on a wooden floor, windows: 0.3-3.5}
    - {name: knock, kind: impact, prompt: three knocks on a door, windows: 4.5-6}
    - {name: porter, kind: male_speech, prompt: 'a polite man says "Your breakfast, madam"', windows: 7-9.3, box: [0.2, 0, 0.8, 1]}
- name: recital
  picture: {prompt: "A small stage, one steady shot. A violinist plays in the middle, and then bows."}
  sources:
    - {name: violin, kind: music, prompt: a solo violin plays a quick phrase, windows: 0.5-5, box: [0.25, 0, 0.75, 1]}
    - {name: audience, kind: applause, prompt: an audience claps, windows: 6-9.5}
- name: kitchen
  picture: {prompt: "A kitchen, one steady shot. A woman on the left and a man on the right sit at a table."}
  sources:
    - {name: man, kind: male_speech, prompt: 'a sheepish man says "I may have salted the tea"', windows: 0.6-3.2, box: [0.5, 0, 1, 1]}
    - {name: woman, kind: laughter, prompt: a woman laughs, windows: 4-6.5, box: [0, 0, 0.5, 1]}
    - {name: timer, kind: alarm, prompt: an oven timer beeps, windows: 7.5-9.5}
- name: platform
  picture: {prompt: "A railway platform, one steady shot. A guard stands on the left, and a traveller on the right."}
  sources:
    - {name: traveller, kind: female_speech, prompt: 'a breathless woman says "Is this the one for the coast"', windows: 0.5-3, box: [0.5, 0, 1, 1]}
    - {name: guard, kind: male_speech, prompt: 'a calm man says "It is, if you hurry"', windows: 3.8-6, box: [0, 0, 0.5, 1]}
    - {name: whistle, prompt: a sharp whistle blows, windows: 7.2-8.6}
- name: campsite
  picture: {prompt: "A campsite at dawn, one steady shot. A woman on the right looks out of a tent beside a fire."}
  sources:
    - {name: birds, kind: birds, prompt: a blackbird sings, windows: 0.5-3.5}
    - {name: camper, kind: female_speech, prompt: 'a sleepy woman says "Who has moved my boots"', windows: 5.5-8.5, box: [0.5, 0, 1, 1]}
    - {name: fire, prompt: a small fire crackles, in_scene: false, gain: 0.3}
- name: workshop
  picture: {prompt: "A workshop, one steady shot. A carpenter on the left drills, and a smith on the right hammers."}
  sources:
    - {name: drill, kind: machine, prompt: an electric drill whirs, windows: "0.5-2.5, 6-8", box: [0, 0, 0.5, 1]}
    - {name: hammer, kind: impact, prompt: a hammer strikes an anvil, windows: 3.2-5.2, box: [0.5, 0, 1, 1]}
- name: courtyard
  picture: {prompt: "A stone courtyard, one steady shot. A girl on the left tips a bucket. A bell hangs on the right."}
  sources:
    - {name: bell, kind: bell, prompt: a large bell tolls, windows: 1-4, box: [0.55, 0, 1, 1]}
    - {name: water, kind: water, prompt: water splashes on stone, windows: 6-8.5, box: [0, 0, 0.5, 1]}
- name: quiz
  picture: {prompt: "A television quiz, one steady shot. The host is on the left, and a contestant on the right."}
  sources:
    - {name: host, kind: male_speech, prompt: 'a bright man says "Name the longest river"', windows: 0.4-2.6, box: [0, 0, 0.5, 1]}
    - {name: buzzer, kind: alarm, prompt: a buzzer sounds, windows: 3.2-4.2}
    - {name: contestant, kind: female_speech, prompt: 'an eager woman says "Is it the Nile"', windows: 4.8-6.6, box: [0.5, 0, 1, 1]}
    - {name: crowd, kind: crowd, prompt: a studio audience cheers, windows: 7.3-9.7}
