"""Shows the bot's and Redis's memory over 50,000 turns of 200 users."""

import asyncio

from benchmarks.stage import staged

USERS, ROUNDS = 200, 250


async def main():
    async with staged(ERRAND_CONTEXT_TOKENS=4000) as stage:
        world = stage.world
        world.model.script = lambda body: [{"content": "An answer. " * 20}]
        for number in range(1, ROUNDS + 1):
            await asyncio.gather(*(stage.time("hello", user) for user in range(1, USERS + 1)))
            for record in (
                world.model.requests,
                world.model.headers,
                world.telegram.calls,
                world.telegram.chats,
            ):
                record.clear()
            if number % 25 == 0:
                in_redis = (await stage.redis.info("memory"))["used_memory"] / 2**20
                sizes = f"bot {stage.megabytes():.0f} MB, Redis {in_redis:.0f} MB"
                print(f"{number * USERS:>6} turns: {sizes}", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
