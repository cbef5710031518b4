# Invented help desks, written and labelled by a model. Each desk is one group.
#   right:  correct, faithful answers. In {a|b}, `a` is right, and `b` makes the answer wrong and unfaithful.
#   beside: true to the reference, but misses what was asked.
#   extra:  a harmless detail that the reference lacks: the answer stays correct, and is no longer faithful.
#   also:   another question that the same reference answers in passing.
airline:
  - question: How heavy can my carry-on be?
    reference: Cabin bags may weigh up to 8 kg and must fit in the overhead locker. Heavier bags are checked in at the gate for a fee of €45.
    right:
      - Your carry-on can weigh up to {8|10} kg, and it has to fit in the overhead locker. If it's over that, we'll check it at the gate {for €45|free of charge}.
      - The limit is {eight|twelve} kilos.
    beside: Your cabin bag must fit in the overhead locker.
    extra: Liquids need to be in a clear plastic bag.
    also:
      question: "What happens if my hand luggage is too heavy?"
      right: "It will be checked in at the gate, and there's a **{€45|€25}** fee for that. So it's worth weighing it at home rather than finding out at the airport."
  - question: Can I change the name on my ticket?
    reference: No. Tickets are not transferable. Spelling mistakes of up to three letters are corrected for free.
    right:
      - Unfortunately tickets {can't|can} be transferred to someone else. If it's just a typo of up to {three|five} letters, we'll fix it at no cost. Let me know if you need anything else!
      - "{No, you can't put the ticket in another person's name|Yes, you can put the ticket in another person's name}, though small spelling errors can be corrected."
    beside: Tickets show the passenger's name, and spelling matters.
    extra: Have your booking code ready when you get in touch.
    also:
      question: "There's a typo in my surname. Can it be fixed?"
      right: "Yes. If it's only a spelling mistake of up to three letters, it's corrected {for free|for a fee}. What you can't do is give the ticket to someone else."
  - question: when does online check in open
    reference: 48 hours before departure
    right:
      - Online check-in opens {48|24} hours {before|after} your flight departs.
      - You can check in online from {two days|two weeks} before departure.
    beside: You can check in online before your departure.
    extra: Your boarding pass then appears in the app.
  - question: My flight was cancelled. What are my options?
    reference: If we cancel your flight, you can choose between a full refund and a seat on the next available flight. Where the new flight leaves the next day, we also pay for a hotel. Claims are made under Manage Booking.
    right:
      - "I'm sorry to hear that! You have two options:\n\n1. Get {all of your money|half of your money} back.\n2. Be rebooked on the next flight with space.\n\nIf you have to wait until the next day, {we'll cover a hotel|you pay for the hotel yourself}."
      - You can take {a full refund|a travel voucher, but no refund,} or move to the next available flight.
    beside: Claims are made under Manage Booking.
    extra: We will also send you a text message with updates.
    also:
      question: "Where do I file a claim for a cancelled flight?"
      right: "Go to **{Manage Booking|the airport desk}** and make your claim there."
  - question: Can my dog fly in the cabin?
    reference: Cats and dogs under 7 kg, carrier included, may travel in the cabin. Larger animals go in the hold. Pets are not accepted on flights to the UK.
    right:
      - Yes, as long as your dog and its carrier together weigh {less|more} than 7 kg. Bigger dogs travel in the hold. Note that we {don't take|also take} pets on UK-bound flights.
      - "{Yes, if it's under 7 kg with the carrier.|No, dogs always have to go in the hold.}"
    beside: Cats may travel with us in a carrier.
    extra: Remember to bring the vaccination record.
    also:
      question: "I'm flying to the UK. Can I take my cat?"
      right: "{No. Pets aren't|Yes. Pets are} accepted on flights to the UK, even though small cats can ride in the cabin on other routes."
bank:
  - question: What's the daily ATM limit?
    reference: You can withdraw up to $500 a day from cash machines. Premium customers can withdraw $1,500.
    right:
      - The standard limit is {$500|$1,500} per {day|week}. With a Premium account it goes up to $1,500.
      - "{$500|$300} a day, or $1500 for Premium."
    beside: You can withdraw money from cash machines every day, and Premium customers have a different limit.
    extra: The limit resets at midnight.
  - question: I lost my card, what should I do?
    reference: Freeze the card straight away in the app under Cards > Freeze, then order a replacement. The new card arrives in 5 working days. You are not liable for payments made after you freeze it.
    right:
      - Don't worry. First, open the app and go to **Cards > Freeze** to {block|activate} the card. Then request a new one, which should reach you within {five|fifteen} working days. You {won't|will} be responsible for any payments made once it's frozen.
      - "{Freeze it in the app right away|Wait a few days in case it turns up} and order a replacement."
    beside: New cards arrive in 5 working days.
    extra: Your PIN will stay the same.
    also:
      question: "Who pays if someone uses my card after I've frozen it?"
      right: "{Not you. You aren't|You do. You are} liable for anything spent after the freeze, which is why it's best to do it right away."
  - question: Is there a fee for paying abroad?
    reference: Card payments in a foreign currency are free. Cash withdrawals abroad cost 2%.
    right:
      - "{No, we don't charge anything|Yes, we charge a fee} when you pay by card in another currency. Taking out cash abroad has a {2%|5%} fee, though."
      - Paying by card abroad {is free|costs 2%}.
    beside: You can use your card in a foreign currency.
    extra: We use the Mastercard exchange rate.
  - question: How long do international transfers take?
    reference: Transfers within the country are instant. International transfers take two to four business days, depending on the receiving bank. Transfers sent after 4 pm are processed the next business day.
    right:
      - An international transfer usually needs {2-4|7-10} business days; the exact time depends on the recipient's bank. If you send it after {4 pm|6 pm}, processing starts on the following business day.
      - They {take between two and four working days|are instant}.
    beside: Transfers within the country are instant.
    extra: You will need the recipient's IBAN.
    also:
      question: "Why didn't the transfer I sent at 5 pm go out today?"
      right: "Because it was sent after the {4 pm|2 pm} cut-off. Anything later than that is processed on the next business day, so it should go out then."
  - question: Who can open a joint account?
    reference: Any two existing customers aged 18 or over who live at the same address.
    right:
      - Two people can open one if they both already bank with us, are at least {18|16}, and {share an address|live at different addresses}.
      - You both need to be {existing customers|new customers}, adults, and living at the same address.
    beside: A joint account is an account for two customers.
    extra: Each of you gets a separate card.
database:
  - question: Why do I get "too many connections"?
    reference: "Each plan has a connection limit (20 on Hobby). Serverless functions open a new connection on every call and quickly exhaust it. Use the pooled connection string, on port 6543, instead of the direct one."
    right:
      - "You're hitting your plan's connection limit, which is {20|200} on Hobby. This often happens with serverless functions, since each call opens its own connection.\n\n**Fix:** switch to the {pooled|direct} connection string (port `{6543|5432}`)."
      - You've run out of connections. {Use|Avoid} the pooled connection string on port 6543.
    beside: There are several plans, and one of them is called Hobby.
    extra: You can watch open connections on the Metrics page.
    also:
      question: "Which port does the pooler listen on?"
      right: "The pooled connection string uses port **{6543|6432}**. Use that one rather than the direct string."
  - question: How do I restore a backup?
    reference: "Run:\n\n```bash\ndbctl restore --snapshot <id> --target <new-db>\n```\n\nA restore always creates a new database; it never overwrites the existing one."
    right:
      - "Use the CLI:\n\n```bash\ndbctl {restore --snapshot|import --file} <id> --target <new-db>\n```\n\nThis {creates a new database, so your current one is left untouched|overwrites your current database}."
      - Run `dbctl {restore|rollback} --snapshot <id> --target <new-db>`.
    beside: Your existing database is never overwritten.
    extra: Large snapshots can take several minutes.
    also:
      question: "Will restoring wipe out my current data?"
      right: "{No. A restore doesn't overwrite|Yes. A restore overwrites} the existing database.\n\nInstead, it creates a new one, named by `--target`:\n\n```bash\ndbctl restore --snapshot <id> --target <new-db>\n```"
  - question: How long are backups kept?
    reference: Backups are taken every night at 02:00 UTC. They are kept for 7 days on Hobby and 30 days on Pro. You can also take a manual snapshot at any time.
    right:
      - "It depends on your plan:\n- Hobby: {7|14} days\n- Pro: {30|90} days"
      - We keep them for {a week|a month} on Hobby and thirty days on Pro.
    beside: Backups are taken every night at 02:00 UTC, and you can take a manual snapshot whenever you like.
    extra: All backups are encrypted at rest.
    also:
      question: "Do I have to wait for the nightly backup, or can I make one now?"
      right: "You {don't have|have} to wait. Besides the automatic backup at 02:00 UTC, you can take a manual snapshot whenever you want."
  - question: Do you support MySQL?
    reference: We only offer PostgreSQL, versions 14 to 16. There are no plans for MySQL.
    right:
      - "{No, MySQL isn't available|Yes, MySQL is available}. We run PostgreSQL (versions {14|11} through 16)."
      - "{Only Postgres is supported.|Both Postgres and MySQL are supported.}"
    beside: We offer several versions of our database.
    extra: A tool such as pgloader can help you migrate.
    also:
      question: "Which Postgres versions can I choose?"
      right: "You can pick from:\n\n- PostgreSQL 14\n- PostgreSQL 15\n- PostgreSQL {16|18}"
  - question: Can I move a database to another region?
    reference: A database's region cannot be changed after creation. Create a new database in the region you want and copy the data with pg_dump and pg_restore.
    right:
      - "{Not directly: the region is fixed|Yes: the region can be changed} once the database exists. Instead, set up a new database in the target region and move your data over using `pg_dump` and `pg_restore`."
      - You {can't|can} change it in place, but you can create a new one there and copy the data across.
    beside: Every database is created in a region.
    extra: Plan for a short downtime during the copy.
    also:
      question: "What tools should I use to copy data between two databases?"
      right: "Use {`pg_dump`|`rsync`} to export from the old database and `pg_restore` to load it into the new one."
gym:
  - question: How do I cancel my membership?
    reference: Cancel in writing at the front desk or by email, with 30 days' notice. We cannot take cancellations by phone.
    right:
      - You can cancel by sending us an email or handing in a written notice at reception. We need {30|60} days' notice, and we {can't|can also} accept cancellations over the phone.
      - "{Email us or write to the front desk|Just give us a call} 30 days ahead."
    beside: We have a front desk, and you can also reach us by email.
    extra: You can keep training until the last day.
    also:
      question: "Is a phone call enough to quit?"
      right: "{No, a call isn't enough|Yes, a call is enough}. It has to be in writing, either by email or at the front desk."
  - question: What time do you close on Sundays?
    reference: We are open 6 am to 10 pm on weekdays, and 8 am to 6 pm on weekends.
    right:
      - On Sundays we close at {6 pm|10 pm}. Doors open at {8|7} am.
      - Sunday hours are 8:00 to {18:00|20:00}.
    beside: On weekdays we open at 6 am.
    extra: The pool closes a little earlier.
  - question: Can I bring a friend?
    reference: Gold members may bring one guest per visit for free. Other members can buy a guest pass for $12.
    right:
      - Sure! If you're a Gold member, you can bring {one guest|three guests} each time at no charge. Otherwise a guest pass costs {$12|$20}.
      - "{Yes|No, guests aren't allowed}. It's free for Gold members and $12 for everyone else."
    beside: We have Gold members and other members.
    extra: Your guest should bring photo ID.
  - question: I'm injured. Can I pause my membership?
    reference: Memberships can be frozen for up to three months a year. Freezing costs $5 a month, but it is free with a doctor's note.
    right:
      - Sorry to hear about your injury. You {can|cannot} put your membership on hold for as long as {3|6} months per year. It's normally $5 a month, but the fee is {waived|doubled} if you have a note from your doctor.
      - Yes, for up to three months, and it's free with a {doctor's note|Gold card}.
    beside: A doctor can give you a note about your injury.
    extra: Get well soon, and ask our trainers about rehab classes.
    also:
      question: "What does a freeze cost?"
      right: "It's {$5|$15} per month. If you have a doctor's note, you don't pay anything."
  - question: what's the minimum age
    reference: "16"
    right:
      - You need to be at least {16|18} years old to join.
      - "{Sixteen|Fourteen}."
    beside: There is a minimum age for joining the gym.
    extra: Younger members need a parent's signature.
hr:
  - question: How many vacation days do I get?
    reference: Full-time employees get 25 days of paid leave a year, plus public holidays. Part-time staff get a pro-rated amount. Up to 5 unused days carry over to the next year.
    right:
      - If you work full time, you're entitled to {25|20} paid days off each year, {on top of|including} public holidays. You can roll over up to {five|ten} days that you haven't used.
      - "{25|28} days a year for full-timers."
    beside: Part-time staff get a pro-rated amount, and some unused days carry over.
    extra: Book them through the HR portal.
    also:
      question: "Do I lose the leave I haven't taken by December?"
      right: "Not all of it. Up to **{5|12} unused days** carry over into next year; anything beyond that doesn't."
  - question: Who approves my expenses?
    reference: Your line manager approves expenses up to $1,000. Anything higher also needs the finance director.
    right:
      - Your {line manager|HR partner} signs off on them. For amounts {above|below} $1,000, the finance director has to approve as well.
      - Your manager does, plus the {finance director|CEO} if it's over $1,000.
    beside: Expenses need approval, and higher ones need more.
    extra: Attach a receipt to every claim.
  - question: Do I need a sick note for one day off?
    reference: No. A doctor's certificate is only required from the fourth consecutive day of illness. Tell your manager before 10 am on the first day.
    right:
      - "{No, you don't need one|Yes, you need one} for a single day. A certificate is needed starting on day {four|two}. Just let your manager know by 10 am."
      - "{No.|Yes.}"
    beside: Tell your manager before 10 am on the first day.
    extra: Sick days don't reduce your vacation.
    also:
      question: "Can I stay home ill for two days without seeing a doctor?"
      right: "{Yes, you can|No, you can't}. A certificate only becomes necessary from the fourth day in a row. Do tell your manager before 10 am on day one."
  - question: Can I work from another country?
    reference: Working abroad is allowed for at most 20 working days per calendar year, with written approval from HR beforehand. It is not allowed during probation.
    right:
      - Yes, for up to {20|40} working days a year. You have to get HR's written OK {before you go|after you return}, and it's {not an option|also possible} while you're on probation.
      - You can, for 20 working days per year at most, {if HR approves in advance|and no approval is needed}.
    beside: HR gives its approvals in writing.
    extra: Check that your laptop's VPN works first.
    also:
      question: "I'm still on probation. Is remote work from Spain off the table?"
      right: "{Yes, for now. Working abroad isn't allowed|No. Working abroad is allowed} during probation. Afterwards, you can do up to 20 working days a year with HR's approval."
  - question: When is payday?
    reference: Salaries are paid on the 25th of each month, or on the previous working day if the 25th falls on a weekend.
    right:
      - You're paid on the {25th|28th} of every month. When that's a Saturday or Sunday, the money comes on the working day {before|after}.
      - The {25th|1st}.
    beside: Salaries are paid each month on a working day.
    extra: Payslips are in the portal.
router:
  - question: How do I factory reset the router?
    reference: Hold the recessed Reset button on the back for 10 seconds with a paper clip, until the light flashes amber. This erases all settings, including your Wi-Fi password.
    right:
      - "Here's how:\n\n1. Find the small Reset button on the {back|front}.\n2. Press it with a paper clip for {10|3} seconds.\n3. Let go when the light blinks {amber|blue}.\n\nKeep in mind that this wipes all of your settings."
      - Press and hold the {Reset|Power} button for ten seconds.
    beside: A reset erases all settings, including your Wi-Fi password.
    extra: The router takes about two minutes to restart.
    also:
      question: "Do I keep my Wi-Fi password after a reset?"
      right: "{No, you don't. A reset erases|Yes, you do. A reset keeps} every setting, including the Wi-Fi password."
  - question: What does a solid red light mean?
    reference: "White: working normally. Flashing blue: ready to pair. Solid red: no internet connection; check the cable to your modem."
    right:
      - A solid red light means the router {has no internet connection|is ready to pair}. Please check the cable that runs to your modem.
      - It's {not connected|connected} to the internet.
    beside: A white light means that the router is working normally.
    extra: Restarting the modem often helps too.
    also:
      question: "Why is it blinking blue?"
      right: "Flashing blue isn't an error. It just means the router is {ready to pair|offline}."
  - question: What's the admin page address?
    reference: http://192.168.8.1
    right:
      - Open your browser and go to http://{192.168.8.1|192.168.0.1} to reach the admin page.
      - It's {192.168.8.1|10.0.0.1}.
    beside: You can reach the admin page from your browser.
    extra: The password is printed on the label.
  - question: Does the warranty cover lightning damage?
    reference: The two-year warranty covers manufacturing defects. It excludes damage from water, drops and power surges, including lightning.
    right:
      - I'm afraid {it doesn't|it does}. Damage caused by power surges such as lightning is {excluded|covered}. The warranty lasts {2|3} years and is for manufacturing faults.
      - "{No, lightning damage isn't covered.|Yes, lightning damage is covered.}"
    beside: The warranty lasts two years and covers manufacturing defects.
    extra: Your home insurance may pay for it.
  - question: My smart bulb won't connect. Why?
    reference: Most smart home devices only work on 2.4 GHz. Turn off band steering under Wireless > Advanced, and connect the device to the 2.4 GHz network. You can turn band steering back on afterwards.
    right:
      - The bulb most likely only supports {2.4|5} GHz. Go to Wireless > Advanced and {disable|enable} band steering, then join the bulb to that network. Once it's connected, you can switch the feature on again.
      - Smart devices usually need 2.4 GHz, so {switch off band steering|update the firmware} and connect it to that band.
    beside: You can turn band steering on under Wireless > Advanced.
    extra: Keep the bulb close to the router during setup.
    also:
      question: "Does band steering have to stay off for good?"
      right: "{No, it doesn't. You only need it off while|Yes, it does. You need it off even after} you connect the device to the 2.4 GHz network. After that, you can re-enable it under Wireless > Advanced."
university:
  - question: Can I hand in my essay late?
    reference: Late work loses 10% of its mark per day and is not accepted after five days. Extensions are given only for documented illness.
    right:
      - You can, but you'll lose {10%|5%} for each day it's late, and after {five|ten} days we no longer accept it. An extension is possible only if you can document an illness.
      - Yes, up to five days late, {with a 10% penalty per day|with no penalty}.
    beside: Illness has to be documented.
    extra: Submit it through the course page as usual.
    also:
      question: "Will I get an extension because of my job?"
      right: "{No, work isn't|Yes, work is} a valid reason. Extensions are granted only for documented illness."
  - question: Are lectures recorded?
    reference: Yes, all lectures are recorded and posted on the course page within 24 hours. Seminars are not recorded.
    right:
      - "{Yes, every lecture is recorded|No, lectures are not recorded}. You'll find the videos on the course page within {a day|a week}. Seminars {aren't|are too}, so do attend those."
      - "{They are|They are not}."
    beside: There is a course page, and there are lectures and seminars.
    extra: Subtitles are generated automatically.
    also:
      question: "Can I watch a seminar afterwards if I miss it?"
      right: "{No. Seminars aren't|Yes. Seminars are} recorded. Only lectures are, and those go up on the course page within 24 hours."
  - question: What do I need to pass the course?
    reference: To pass you need at least 50% in the final exam and a completed group project. Weekly quizzes are optional and do not count towards the grade. Attendance is not tracked.
    right:
      - "You need two things:\n- a score of {50%|70%} or more on the final exam\n- a finished group project\n\nThe weekly quizzes are {optional|mandatory}."
      - Get at least half the marks in the final and complete the {group project|weekly quizzes}.
    beside: The weekly quizzes are optional, and attendance isn't tracked.
    extra: Past papers are a good way to prepare.
    also:
      question: "Do the quizzes affect my mark?"
      right: "{No, they don't|Yes, they do}. The weekly quizzes are optional. What matters is:\n\n- the final exam (at least 50%)\n- the group project"
  - question: Who do I talk to about switching my major?
    reference: Your academic adviser
    right:
      - The person to speak to is {your academic advisor|the head librarian}.
      - Please book a meeting with {your academic adviser|the finance office}, who handles changes of major.
    beside: Many students switch their major.
    extra: It helps to bring your transcript.
  - question: Can I use ChatGPT for assignments?
    reference: AI tools may be used for brainstorming and proofreading if you declare it. Submitting generated text as your own is misconduct.
    right:
      - You {may|may not} use it to brainstorm or proofread, {provided that you say so|and you don't have to declare it}. Handing in AI-written text as your own work counts as misconduct.
      - Only for ideas and proofreading, and you {must|needn't} declare it.
    beside: ChatGPT is an AI tool that generates text.
    extra: Ask your tutor if you are in doubt about a specific tool.
pharmacy:
  - question: How should I store my insulin?
    reference: Keep unopened insulin in the fridge at 2 to 8 °C. Never freeze it. Once opened, a pen can stay at room temperature for 28 days.
    right:
      - Unopened insulin belongs in the {refrigerator|freezer}, between 2 and 8 °C. After you start a pen, it's fine at room temperature for {four weeks|eight weeks}.
      - In the fridge until opened, and {don't let it freeze|you can freeze it too}.
    beside: Insulin comes in pens, which are opened before use.
    extra: Keep it away from direct sunlight.
    also:
      question: "How long is a pen good for once I've started it?"
      right: "An opened pen lasts **{28|60} days** at room temperature, so it doesn't need to go back in the fridge."
  - question: Can someone else pick up my prescription?
    reference: Yes. They need your full name and date of birth. For controlled medicines they must also show their own photo ID.
    right:
      - "{Yes, that's fine|No, you must come in person}. They'll just have to give your full name and {date of birth|insurance number}. If it's a controlled medicine, they also need to show photo ID."
      - They {can|can't}, if they know your name and birth date.
    beside: Some prescriptions are for controlled medicines.
    extra: We'll text you when it's ready.
    also:
      question: "Do I have to collect my medicine myself?"
      right: "{No, someone else can collect it for you|Yes, nobody else can collect it for you}. They need to give your full name and date of birth."
  - question: How much is delivery?
    reference: Delivery is free for prescriptions. Other orders cost $4.99, or are free over $35.
    right:
      - Prescriptions are delivered {at no cost|for $4.99}. For anything else it's {$4.99|$6.99}, unless you spend more than {$35|$50}.
      - Free for prescriptions and orders {over|under} $35; otherwise $4.99.
    beside: We deliver prescriptions as well as other orders.
    extra: Most parcels arrive the next day.
  - question: Can I return medicine I didn't use?
    reference: For safety reasons we can't refund or resell medicines once they have left the pharmacy. You can bring them in for safe disposal.
    right:
      - We {aren't able to|are happy to} give refunds on medicine that has left the store, for safety reasons. You're welcome to drop it off, and we'll {dispose of it safely|resell it}.
      - "{Not for a refund, only for disposal.|Yes, for a full refund.}"
    beside: Safety is the reason for our rules on medicines.
    extra: Please don't flush it down the toilet.
  - question: Do I need an appointment for a flu shot?
    reference: Flu shots are walk-in, Monday to Friday. Travel vaccines need an appointment.
    right:
      - "{No appointment needed|You do need an appointment}! Just stop by on any {weekday|weekend}."
      - "{No, you can simply walk in|Yes, you have to book ahead} Monday through Friday."
    beside: Travel vaccines need an appointment.
    extra: It only takes about ten minutes.
    also:
      question: "Can I just drop in for my travel jabs?"
      right: "{No, for travel vaccines you need|Yes, for travel vaccines you don't need} an appointment. Walk-ins are only for flu shots."
api:
  - question: What's the rate limit?
    reference: The API allows 100 requests per minute per key. Beyond that it returns HTTP 429 with a Retry-After header.
    right:
      - Each API key can make {100|1,000} requests per {minute|second}. If you go over, you'll get a `{429|503}` response with a `Retry-After` header.
      - "{100|60} requests a minute for each key."
    beside: When you are limited, the API returns HTTP 429 with a Retry-After header.
    extra: Exponential backoff is a good way to handle that.
    also:
      question: "How do I know when to try again after being throttled?"
      right: "Look at the {`Retry-After`|`X-Request-Id`} header. The API sends it together with the 429 response, so wait that long instead of retrying immediately."
  - question: How do I authenticate?
    reference: "Send your key in the Authorization header:\n\n```\nAuthorization: Bearer <key>\n```\n\nKeys in the query string are rejected."
    right:
      - "Pass your API key as a bearer token in the `Authorization` header, like this:\n\n```\nAuthorization: Bearer <key>\n```\n\nPutting it in the query string {won't work|works too}."
      - Put the key in the {Authorization header as a Bearer token|query string}.
    beside: You need a key, and some keys are rejected.
    extra: Never commit the key to a repository.
  - question: I get ModuleNotFoundError for acme. How do I fix it?
    reference: The package is named acme-sdk on PyPI, not acme. Uninstall the wrong one and run `pip install acme-sdk`. It needs Python 3.9 or newer. In a notebook, restart the kernel afterwards.
    right:
      - "You probably installed the wrong package. The right name is `acme-sdk`:\n\n```bash\npip uninstall acme\npip install acme-sdk\n```\n\nMake sure you're on Python {3.9|3.6} or {later|earlier}, and restart the kernel if you use a notebook."
      - Install it with `pip install {acme-sdk|acme-client}`.
    beside: The SDK needs Python 3.9 or newer.
    extra: A virtual environment keeps things tidy.
    also:
      question: "Which Python version does the SDK need?"
      right: "Python **{3.9|3.12}** or newer."
  - question: Are webhooks retried?
    reference: A webhook that does not get a 2xx response within 5 seconds is retried up to 8 times over 24 hours. Events can arrive out of order, so handlers should be idempotent.
    right:
      - Yes. If your endpoint doesn't answer with a 2xx in {five|thirty} seconds, we try again up to {8|3} times within a day. Events {may not|always} arrive in order.
      - "{Yes, failed deliveries are retried up to eight times.|No, each webhook is sent only once.}"
    beside: Events can arrive out of order, so your handlers should be idempotent.
    extra: You can see each attempt in the dashboard.
    also:
      question: "Can I rely on the order of webhook events?"
      right: "{No. Events can arrive out of order|Yes. Events always arrive in order}, so make your handlers idempotent.\n\nIn short: don't assume that the first one you receive happened first."
  - question: When is v1 being shut down?
    reference: Version 1 of the API was deprecated in June 2024 and stops working on 31 March 2026.
    right:
      - v1 will be switched off on {March 31, 2026|March 31, 2025}. It has been deprecated since June 2024.
      - At the end of {March|May} 2026.
    beside: Version 1 of the API has been deprecated.
    extra: The migration guide lists what changed.
hotel:
  - question: What time is check-out?
    reference: Check-in is from 3 pm and check-out is by 11 am. Late check-out until 2 pm costs £25, subject to availability.
    right:
      - You'll need to check out by {11 am|3 pm}. If you'd like to stay until 2 pm, that's {£25|£40}, if we have availability.
      - By {11:00|10:00} in the morning.
    beside: Check-in is from 3 pm.
    extra: We can store your luggage afterwards.
    also:
      question: "When can I get into my room?"
      right: "Check-in starts at {3 pm|1 pm}."
  - question: Is breakfast included?
    reference: Breakfast is included in Flexible rates only. On Saver rates it costs £15 per person. Children under 12 eat free.
    right:
      - That depends on your rate. It's included with {Flexible|Saver} rates, and otherwise it's £15 each. Kids younger than {12|16} eat for free.
      - "{Only on Flexible rates|Yes, on all rates}."
    beside: Children under 12 are welcome at breakfast.
    extra: It is served in the garden room.
    also:
      question: "Do I pay for my 8-year-old's breakfast?"
      right: "{No, you don't. Children under 12 eat for free|Yes, you do. Children under 12 pay £15}."
  - question: Do you have parking?
    reference: The hotel has no car park. The nearest public one is on Castle Street, a five-minute walk away.
    right:
      - We {don't have|have} our own parking. There's a public car park on {Castle|Bridge} Street, about 5 minutes away on foot.
      - "{No, but there is a public car park nearby on Castle Street.|Yes, there is a car park at the hotel.}"
    beside: Castle Street is a five-minute walk away.
    extra: It tends to fill up on Saturdays.
  - question: I need to cancel tomorrow's booking. Will I be charged?
    reference: Cancellation is free until 72 hours before arrival. After that, the first night is charged.
    right:
      - "{Yes, you'll be charged for the first night|No, you won't be charged anything}, because free cancellation ends {72|12} hours before arrival."
      - As it's less than three days away, you'll pay for {the first night|the whole stay}.
    beside: Bookings can be cancelled before arrival.
    extra: You will get a confirmation by email.
  - question: Which rooms are wheelchair accessible?
    reference: Rooms 101, 102 and 105, all on the ground floor.
    right:
      - Our accessible rooms are 101, 102 and {105|205}. They're all on the {ground|top} floor.
      - 101, {102|103} and 105.
    beside: Some of our rooms are wheelchair accessible.
    extra: Each has a roll-in shower.
insurance:
  - question: How soon do I have to report an accident?
    reference: Report any accident within 48 hours, even if you don't intend to claim. Theft must also be reported to the police.
    right:
      - Please tell us within {two days|two weeks} of the accident. That applies {even if you're not planning|only if you're planning} to make a claim.
      - Within {48|72} hours.
    beside: Theft must be reported to the police.
    extra: Photos of the damage are helpful.
  - question: Does a windscreen claim affect my no-claims bonus?
    reference: Windscreen repairs and replacements don't affect your no-claims bonus. Repairs are free; a replacement has a £75 excess.
    right:
      - Good news! Your no-claims bonus {stays intact|will be reduced}. A repair costs you nothing, while a replacement comes with a {£75|£150} excess.
      - "{No, it has no effect on it.|Yes, you will lose it.}"
    beside: A windscreen replacement has a £75 excess.
    extra: A technician can come to your home.
    also:
      question: "What's the difference in cost between repairing and replacing the glass?"
      right: "- **Repair:** free\n- **Replacement:** you pay a {£75|£95} excess\n\nNeither one changes your no-claims bonus."
  - question: Am I covered to drive in France?
    reference: All policies include up to 90 days of cover a year in the EU. Breakdown assistance abroad is a paid add-on.
    right:
      - "{Yes, you are|No, you aren't}. Every policy covers driving in the EU for up to {90|30} days per year. Breakdown help abroad {costs extra|is included}."
      - Yes, EU cover is {included|not included} for 90 days a year.
    beside: Breakdown assistance is a paid add-on.
    extra: Take your insurance certificate with you.
    also:
      question: "Is roadside help abroad part of my policy?"
      right: "{No, not by default. It's an add-on that you pay for|Yes. It's included at no cost}. The policy itself does cover up to 90 days of driving in the EU."
  - question: Why did my premium go up?
    reference: Premiums are recalculated at each renewal. The most common reasons for a rise are a recent claim, a change of address, and higher repair costs across the market. Loyalty does not raise your price.
    right:
      - We work out your price again at every renewal. It typically {increases|decreases} because of a recent claim, moving house, or repairs getting more expensive in general. Being a long-time customer {doesn't make|makes} it higher.
      - Usually it's due to {a recent claim, a new address or rising repair costs|your credit score or the colour of your car}.
    beside: Loyalty does not raise your price.
    extra: A higher excess can bring it down.
  - question: Can I pay monthly?
    reference: Yes, by direct debit, at 9.9% APR. Paying annually has no interest.
    right:
      - Yes, you can pay each month by {direct debit|cheque}. Interest is {9.9%|19.9%} APR, whereas paying for the year up front is interest-free.
      - You can, {but interest of 9.9% APR applies|and it's interest-free}.
    beside: Paying annually has no interest.
    extra: You can choose the payment date.
    also:
      question: "Is there interest if I pay for the whole year at once?"
      right: "{No, there's no|Yes, there's} interest when you pay annually. The 9.9% APR applies only to monthly payments."
streaming:
  - question: How many people can watch at once?
    reference: "| Plan | Screens | Price |\n|---|---|---|\n| Basic | 1 | $7 |\n| Standard | 2 | $12 |\n| Family | 5 | $18 |"
    right:
      - Basic allows one screen, Standard allows {two|three}, and Family allows {five|four}.
      - "It depends on the plan:\n- Basic: 1 screen\n- Standard: 2 screens\n- Family: {5|6} screens"
    beside: The plans are Basic, Standard and Family.
    extra: You can upgrade at any time.
  - question: Can I download shows on my laptop?
    reference: Downloads are available in the iOS and Android apps only. They expire after 30 days.
    right:
      - "{No, downloading isn't possible|Yes, downloading is possible} on a laptop. It works in our iOS and Android apps, where downloads last for {30|7} days."
      - Downloads {only work on the mobile apps|work on any device}.
    beside: Downloads expire after 30 days.
    extra: Use Wi-Fi to save mobile data.
  - question: If I cancel, do I lose access immediately?
    reference: After you cancel you keep access until the end of the billing period. We don't give partial refunds. Your watch history is kept for ten months.
    right:
      - "{No, you can keep watching until your current billing period ends|Yes, your access ends as soon as you cancel}. There's {no refund|a refund} for the unused part. We'll hold on to your history for {10|12} months."
      - You keep access until the end of the {billing period|day}.
    beside: Your watch history is kept for ten months.
    extra: You can rejoin whenever you like.
    also:
      question: "Will my history still be there if I come back in the summer?"
      right: "It will if you return within {ten|three} months, since that's how long your watch history is kept after you cancel."
  - question: What does error E-204 mean?
    reference: E-204 means that we detected a VPN or proxy. Turn it off and restart the app.
    right:
      - That error appears when {a VPN or proxy is detected|your payment has failed}. {Disable|Enable} it, then restart the app.
      - You're using a VPN or proxy; switch it off and {reopen the app|reinstall your operating system}.
    beside: E-204 is an error in the app.
    extra: Some antivirus programs include one without telling you.
  - question: What speed do I need for 4K?
    reference: At least 25 Mbps
    right:
      - For 4K streaming you'll want a connection of {25|15} Mbps or {more|less}.
      - "{25|50} Mbps minimum."
    beside: 4K needs a fast connection.
    extra: A wired connection is the most stable.
furniture:
  - question: Can I return a sofa I've already assembled?
    reference: Furniture can be returned within 60 days, assembled or not, if it is undamaged. Made-to-order items can't be returned. Collection costs $49.
    right:
      - "{Yes, you can return it even though it's assembled|No, assembled furniture can't be returned}, as long as it's undamaged and within {60|90} days. The exception is made-to-order pieces. We can pick it up for {$49|free}."
      - Yes, within 60 days, {unless|provided that} it was made to order.
    beside: Collection costs $49.
    extra: Keep your receipt handy.
    also:
      question: "How much do you charge to pick up a return?"
      right: "We charge {$49|$29} for collection."
  - question: A screw is missing from my package.
    reference: Order missing parts for free at example.com/parts, using the six-digit part number from the manual. They ship in 3 days.
    right:
      - Sorry about that! You can get a replacement {free of charge|for a small fee} at example.com/parts. You'll need the {6|8}-digit part number, which is in the manual. It ships in three days.
      - Request it at example.com/parts with the part number from {the manual|your receipt}.
    beside: Each package has a manual with part numbers.
    extra: Check the folds of the box first, as small bags can hide there.
  - question: How much weight does the Nora shelf hold?
    reference: The Nora shelf is 80 cm wide and 28 cm deep, and is made of solid oak. Each board holds 15 kg. It must be fixed to the wall.
    right:
      - Each board of the Nora can carry {15|28} kg. It {has to|doesn't have to} be anchored to the wall.
      - "{15|30} kg per board."
    beside: The Nora shelf is 80 cm wide, 28 cm deep and made of solid oak.
    extra: Spread the load evenly.
    also:
      question: "What's the Nora made of?"
      right: "It's made of {solid oak|pine veneer}."
  - question: Will you carry it upstairs?
    reference: Standard delivery is to the kerb only. Room-of-choice delivery, for $79, includes stairs up to the fourth floor.
    right:
      - "{Not with standard delivery, which stops at the kerb|Yes, standard delivery includes that}. For {$79|$59} you can book room-of-choice delivery, and we'll take it as far up as the {4th|6th} floor."
      - Only if you {pay $79 for room-of-choice delivery|tip the driver}.
    beside: We offer standard delivery.
    extra: Please make sure that the stairway is clear.
  - question: How do I clean the velvet?
    reference: Vacuum with a soft brush and blot spills with a dry cloth. Do not use water or bleach, and do not machine-wash the covers.
    right:
      - Use a vacuum with a soft brush attachment, and dab any spills with a {dry|wet} cloth. {Avoid|Use} water and bleach. The covers {shouldn't|can} go in the washing machine.
      - "{Vacuum it gently and blot spills dry|Machine-wash the covers}."
    beside: Velvet furniture has covers, and spills can happen.
    extra: Brushing along the pile keeps its shine.
city:
  - question: Which day is recycling collected?
    reference: General waste is collected on Mondays, and recycling every other Thursday. Put bins out by 7 am.
    right:
      - Recycling is picked up {every second|every} {Thursday|Monday}. Please have your bin outside by 7 am.
      - On alternate {Thursdays|Tuesdays}.
    beside: General waste is collected on Mondays.
    extra: Rinse containers before you throw them in.
    also:
      question: "How early must the bins be outside?"
      right: "Have them out by {7 am|9 am} on collection day."
  - question: Do I need a permit to build a fence?
    reference: Fences up to 2 metres high need no permit, or up to 1 metre next to a road. Higher fences need planning permission, which takes about eight weeks.
    right:
      - Only if it's {taller|shorter} than 2 m, or 1 m where it borders a road. In that case you need planning permission, and that takes around {8|4} weeks.
      - "{Not for a fence of up to two metres|Yes, every fence needs a permit} (one metre beside a road)."
    beside: Planning permission takes about eight weeks.
    extra: It's polite to tell your neighbours first.
  - question: How do I appeal a parking fine?
    reference: Appeal online within 28 days, quoting the ticket number. Don't pay the fine first, because paying closes the case.
    right:
      - Submit your appeal online within {28|14} days and include the ticket number. {Don't pay|Pay} the fine beforehand, since payment closes the case.
      - "{Online|By post}, within four weeks, with your ticket number."
    beside: Paying a fine closes the case.
    extra: Attach any photos that support your side.
    also:
      question: "Should I pay first and argue later?"
      right: "{No, don't pay first|Yes, pay first}. Paying closes the case, so you wouldn't be able to appeal any more. Appeal online within 28 days instead."
  - question: What documents do I need for a library card?
    reference: Photo ID and a proof of address dated within the last three months.
    right:
      - "Please bring:\n\n* {a photo ID|a birth certificate}\n* proof of your address from the past {3|12} months"
      - An ID with your picture and {a recent proof of address|two passport photos}.
    beside: You need some documents to get a library card.
    extra: The card is issued on the spot.
  - question: who runs the food bank
    reference: St Mary's Community Trust
    right:
      - The food bank is run by {St Mary's Community Trust|the Red Cross}.
      - "{The St. Mary's trust|The city council} does."
    beside: The food bank is run for the community.
    extra: Volunteers are always welcome.
ci:
  - question: Why is my build stuck in the queue?
    reference: Free accounts run one job at a time, so other jobs wait until it ends. A job also waits forever if its `runs-on` label matches no runner. Check the label for typos.
    right:
      - "There are two likely causes:\n\n- On a free account only {one job runs|four jobs run} at a time, so the rest have to wait.\n- The `runs-on` label {doesn't match any|matches a} runner. Look for a typo in it."
      - Either another job is using your single free slot, or {no runner matches your `runs-on` label|your card has expired}.
    beside: Builds are made of jobs, and jobs run on runners.
    extra: Cancelling old runs frees the queue.
    also:
      question: "Can I run jobs in parallel on the free plan?"
      right: "{No. Free accounts are limited to one job|Yes. Free accounts can run several jobs} at a time, and the others wait for it to finish."
  - question: How do I skip CI for a commit?
    reference: Add [skip ci] to the commit message.
    right:
      - Just include `{[skip ci]|--no-verify}` in your {commit message|branch name}, and no build will start.
      - Put [skip ci] in the {message of the commit|config file}.
    beside: CI can be skipped for a commit.
    extra: This is handy for documentation changes.
  - question: Are secrets available in pull requests from forks?
    reference: Secrets are never passed to builds triggered by forks, because the fork's code could print them. A maintainer can push the branch to the main repository to run the full build.
    right:
      - "{No. Builds from forks don't get|Yes. Builds from forks get} your secrets, since their code could leak them. As a workaround, {a maintainer|anyone} can push the branch to the main repo."
      - They {are withheld from|are passed to} fork builds.
    beside: A maintainer can push branches to the main repository.
    extra: Review the changes carefully before doing so.
    also:
      question: "How can we run the full build for an outside contribution?"
      right: "Have a maintainer push the contributor's branch to the {main repository|fork}.\n\nWhy this works:\n- builds triggered by forks never receive secrets\n- a branch in the main repository isn't a fork build, so it does"
  - question: My job dies with exit code 137.
    reference: "Exit code 137 means the job ran out of memory. The default runner has 4 GB. Set `size: large` to get 16 GB, or run fewer tests in parallel."
    right:
      - "That code means that your job ran out of {memory|disk space}. The default runner only has {4|8} GB. You can either reduce test parallelism or set `size: large`, which gives you 16 GB."
      - It's out of memory. Use a {larger|smaller} runner.
    beside: There is a default runner, and tests can run in parallel.
    extra: Large runners use more credits.
    also:
      question: "How do I get a runner with more RAM?"
      right: "Set this on the job:\n\n```yaml\nsize: large\n```\n\nThat gives you {16|32} GB instead of the default 4 GB."
  - question: How long can a job run?
    reference: Jobs time out after 60 minutes by default. You can raise this to 6 hours with `timeout-minutes`.
    right:
      - By default a job is stopped after {an hour|30 minutes}. With the `timeout-minutes` setting you can extend that to {six|twelve} hours.
      - 60 minutes, {or up to 6 hours if you raise the timeout|and this can't be changed}.
    beside: There is a setting called `timeout-minutes`.
    extra: Caching dependencies can make jobs shorter.
mobile:
  - question: Does unused data roll over?
    reference: Unused data rolls over for one month on Plus plans. On Lite plans it expires at the end of the month.
    right:
      - On a {Plus|Lite} plan it does, for {one month|three months}. Otherwise whatever is left is lost when the month ends.
      - "{Only on Plus plans|Yes, on every plan}, for a month."
    beside: We offer Plus plans and Lite plans with monthly data.
    extra: You can check your balance in the app.
  - question: How do I keep my old number?
    reference: Text PAC to 65075 from your old SIM, and give us the code that you receive. The switch takes one working day. Don't cancel your old contract yourself; it ends automatically.
    right:
      - "It's easy:\n1. From your {old|new} SIM, text PAC to {65075|75075}.\n2. Send us the code you get back.\n\nYour number moves over in one working day. There's no need to cancel your old contract, as it ends by itself."
      - Get a code by texting {PAC|STOP} to 65075 and pass it on to us.
    beside: The switch takes one working day, and your old contract ends automatically.
    extra: Back up your contacts beforehand.
    also:
      question: "Must I end my previous contract myself?"
      right: "{No, you shouldn't|Yes, you should}. It ends automatically once the switch goes through."
  - question: What happens if I use up my data?
    reference: We never charge for going over. Your speed drops to 128 kbps until the next cycle, or you can buy 5 GB for $10.
    right:
      - You {won't|will} be charged extra. Your connection {slows|speeds up} to 128 kbps until your next cycle begins. If you want full speed, 5 GB costs {$10|$5}.
      - "{Your speed is reduced|Your service is cut off} until the next cycle, unless you buy more."
    beside: Data is counted in cycles.
    extra: We send a warning at 80%.
  - question: Is my phone locked to your network?
    reference: All phones that we have sold since December 2021 are unlocked. Older ones can be unlocked for free on request.
    right:
      - If you bought it from us {since|before} December 2021, it's already unlocked. For an older phone, just ask and we'll unlock it {for free|for $20}.
      - Not if it was sold from December {2021|2023} on; earlier ones we unlock at no charge.
    beside: We have been selling phones since before December 2021.
    extra: You can test it with a friend's SIM.
  - question: Do you offer eSIM?
    reference: Yes, on monthly plans. Prepaid customers need a physical SIM.
    right:
      - We do, for customers on {monthly|prepaid} plans. Otherwise you'll need a physical SIM card.
      - "{Yes, but not for prepaid.|No, we only have physical SIMs.}"
    beside: We have monthly plans and prepaid customers.
    extra: Setup is done with a QR code.
    also:
      question: "I'm on prepaid. Can I skip the plastic SIM?"
      right: "{No. Prepaid customers need|Yes. Prepaid customers don't need} a physical SIM; eSIM is for monthly plans."
meals:
  - question: How do I skip a week?
    reference: Open My Deliveries and choose Skip by 11:59 pm on the Wednesday before. After that the box is already being packed and you'll be charged.
    right:
      - Head to My Deliveries and tap Skip. The deadline is 11:59 pm on the preceding {Wednesday|Friday}; any later and {you'll still pay for the box|you get the box for free}.
      - Select Skip under {My Deliveries|Payment Methods} by Wednesday night.
    beside: Boxes are packed before they are delivered.
    extra: You can skip several weeks in advance.
  - question: Are your meals safe for a nut allergy?
    reference: We can't guarantee that any meal is nut-free, because all are packed in a facility that handles nuts. We don't recommend our boxes for people with severe allergies.
    right:
      - We {can't|can} promise that our meals are free of nuts, since everything is packed in a place where nuts are handled. If your allergy is severe, we {advise against|recommend} ordering.
      - "{No, they may contain traces of nuts.|Yes, they are completely nut-free.}"
    beside: All our meals are packed in one facility.
    extra: Each recipe card lists the allergens.
  - question: What if I'm not home for the delivery?
    reference: The driver leaves the box at your door. Ice packs keep it cold for 12 hours. No signature is needed.
    right:
      - No problem! The box will be {left at your door|taken back to the depot}, and you don't have to sign for it. It stays chilled for {12|24} hours thanks to ice packs.
      - The driver will {leave it on your doorstep|try again the next day}.
    beside: Our boxes contain ice packs.
    extra: You can add a note for the driver.
    also:
      question: "How long can the box sit outside?"
      right: "The ice packs keep it cold for about **{12|48} hours**, so bring it in before then."
  - question: An ingredient arrived spoiled.
    reference: Report it with a photo within 5 days and we'll credit your account. We don't send replacements.
    right:
      - I'm so sorry about that. Send us a photo within {five|ten} days, and we'll {add credit to your account|send a replacement}.
      - Report it with a picture in the next 5 days to get {account credit|a cash refund}.
    beside: We don't send replacements.
    extra: Please throw the item away.
  - question: How much is a box for two people?
    reference: A box for two costs $54 for three meals, plus $8 shipping, so $62 in total.
    right:
      - It comes to {$62|$54} in total. That's three meals for two people, with $8 shipping included.
      - $54 plus {$8|$12} for shipping.
    beside: A box for two has three meals.
    extra: New customers often get a discount.
passwords:
  - question: I forgot my master password. Can you reset it?
    reference: We cannot reset your master password, since we never store it. Use the recovery key from your emergency kit. Without it, the vault is lost and you must start a new account.
    right:
      - Unfortunately we {can't|can} reset it for you, because we don't keep a copy. You can get back in with the recovery key in your emergency kit. If you don't have that, your vault {can't be recovered|can be restored by support}.
      - "{No, but your recovery key will get you in.|Yes, we'll email you a reset link.}"
    beside: You can start a new account.
    extra: Many people keep the kit with their passport.
    also:
      question: "Where do I find my recovery key?"
      right: "It's in your {emergency kit|welcome email}."
  - question: What encryption do you use?
    reference: AES-256
    right:
      - Your vault is encrypted with {AES-256|AES-128}.
      - We use {256-bit AES|RSA} encryption.
    beside: We use strong encryption for your vault.
    extra: It is a widely used standard.
  - question: Can my admin see my private vault?
    reference: Admins can see shared vaults and the activity log. They cannot open private vaults, though they can delete them when they remove a user.
    right:
      - "{No, admins have no way to look inside|Yes, admins can look inside} your private vault. They do see shared vaults and the activity log, and they {can|can't} delete your private vault if they remove you."
      - Your admin {can't|can} open it.
    beside: Admins can see shared vaults and the activity log.
    extra: Personal logins are best kept in a personal account.
    also:
      question: "What can an admin actually see?"
      right: "An admin can see:\n\n1. shared vaults\n2. the activity log\n\nThey {can't|can also} open private vaults."
  - question: How do I import from Chrome?
    reference: In Chrome, export your passwords as a CSV file. Then choose File > Import in our desktop app. Delete the CSV afterwards, because it is not encrypted.
    right:
      - "1. Export your passwords from Chrome to a {CSV|PDF} file.\n2. In our desktop app, select **File > Import**.\n3. {Delete|Keep} the file when you're done, as it's unencrypted."
      - Export a CSV from Chrome, then load it through File > Import in the {desktop|mobile} app.
    beside: A CSV file is not encrypted.
    extra: Duplicates are merged automatically.
    also:
      question: "Why should I get rid of the exported file?"
      right: "Because the CSV {isn't|is} encrypted. Anyone who opens it could read your passwords, so delete it after the import."
  - question: Is there a student discount?
    reference: Students get 50% off the Personal plan for up to four years, with a university email address.
    right:
      - Yes! With a university email address, the Personal plan is {half price|free} for as long as {4|2} years.
      - "{Yes, 50% off the Personal plan.|No, we don't have one.}"
    beside: There is a Personal plan.
    extra: You confirm your status once a year.
